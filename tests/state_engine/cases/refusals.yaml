# Each error is its place, then phrases that it must hold.
tab:
  files: {main.sls: "a:\n\ttest.nop: []\n"}
  errors: [[main.sls:2, tab]]

no-break space as indentation:
  files: {main.sls: "a:\n\u00a0\u00a0test.nop: []\n"}
  errors: [[main.sls:2, no-break space]]

no-break space after a dash:
  files: {main.sls: "a:\n  test.nop:\n    -\u00a0name: b\n"}
  errors: [[main.sls:3, no-break space]]

full-width colon:
  files: {main.sls: "a:\n  test.nop:\n    - name\uff1a b\n"}
  errors: [[main.sls:3, full-width colon]]

control character:
  files: {main.sls: "é: test.nop\nb: \e\n"}
  errors: [[main.sls:2, U+001B]]

missing spaces:
  files:
    main.sls: |
      a:
        test.nop:
          -name: x
      b:
        test.nop:
          - name:x
  errors: [[main.sls:2, a dash and a space], [main.sls:6, space after the colon]]

colon in a value:
  files: {main.sls: "a: b: c"}
  errors: [[main.sls:1, quote]]

two documents:
  files: {main.sls: "a: test.nop\n---\nb: test.nop"}
  errors: [[main.sls:2, second YAML document]]

not a mapping:
  files: {main.sls: "- a"}
  errors: [[main.sls:1, must map IDs]]

python tag:
  files: {main.sls: "a: !!python/name:os.getcwd ''"}
  errors: [[main.sls:1, tag]]

duplicate ID in a file:
  files: {main.sls: "a: test.nop\n\na: cmd.wait"}
  errors: [[main.sls:3, "Duplicate ID 'a'", main.sls:1]]

duplicate ID across files:
  files: {main.sls: "include: [web]\na: test.nop", web/init.sls: "a: test.nop"}
  errors: [[web/init.sls:1, "Duplicate ID 'a'", main.sls:2]]

malformed declarations:
  files:
    main.sls: |
      1: test.nop
      a:
      b: {test.nop: }
      c: {test: []}
      d: {test.nop: [], test.fail_with_changes: []}
      e: {test.nop: [name: x, name: y]}
  errors:
    - [main.sls:1, quote it]
    - [main.sls:2, must have a function]
    - [main.sls:3, Nothing follows]
    - [main.sls:4, names no function]
    - [main.sls:5, already has]
    - [main.sls:6, given twice]

context indented too little:
  files:
    main.sls: |
      WORK/a:
        file.managed:
          - context:
            user: alice
  errors: [[main.sls:3, indent them further]]

names and order:
  files:
    main.sls: |
      a: {test.nop: [name: 123]}
      b: {test.nop: [names: x]}
      c: {test.nop: [order: soon]}
      d: {test.nop: [names: [x, x: [order: 1]]]}
  errors: [[main.sls:1, quote it], [main.sls:2, a list], [main.sls:3, "'first'"], [main.sls:4, twice]]

missing includes:
  files: {main.sls: "include:\n  - nope\n  - 'a*'\n  - /etc/passwd"}
  errors: [[main.sls:2, nope/init.sls], [main.sls:3, Globs], [main.sls:4, outside the file roots]]

include above the root:
  files: {main.sls: "include: [..a]"}
  errors: [[main.sls:1, outside the file roots]]

extend and exclude:
  files: {main.sls: "extend: {}\nexclude: []"}
  errors: [[main.sls:1, "'extend' is not supported"], [main.sls:2, "'exclude' is not supported"]]

another renderer:
  files: {main.sls: "#!py\ndef run(): pass"}
  errors: [[main.sls:1, "renderer 'py'"]]

another matcher:
  files: {top.sls: "base:\n  'w.*':\n    - match: pcre\n    - canary"}
  errors: [[top.sls:3, "matcher 'pcre'"]]

compound target:
  files: {top.sls: "base:\n  '*': [canary]\n  'G@os:Debian': [main]"}
  errors: [[top.sls:3, compound]]

unknown environment:
  files: {top.sls: "dev: {'*': [canary]}"}
  errors: [[top.sls:1, "'dev'"]]

unknown functions and arguments:
  files:
    main.sls: |
      a: pkg.installed
      b: file.manged
      c: {cmd.wait: [unles: "true"]}
      d: {cmd.wait: [onfail: [c]]}
      e: test.show_notification
  errors:
    - [main.sls:1, "module 'pkg' is not supported"]
    - [main.sls:2, "Did you mean 'file.managed'?"]
    - [main.sls:3, "Did you mean 'unless'?"]
    - [main.sls:4, "'onfail' is not supported"]
    - [main.sls:5, "'text' is missing"]

bad values:
  files:
    main.sls: |
      WORK/a: {file.managed: [mode: 999]}
      WORK/b: {file.managed: [source: "https://example.invalid/b"]}
      WORK/c: {file.managed: [source: "salt://../minion"]}
      WORK/d: {file.managed: [template: mako]}
      WORK/e: {file.managed: [source: "salt://e", contents: e]}
      WORK/f: {file.managed: [makedirs: "no"]}
      relative: file.directory
      WORK/g/..: file.absent
      h: {cmd.wait: [onlyif: false]}
      i: {cmd.wait: [timeout: 0]}
      j: {cmd.wait: [env: A=1]}
  errors:
    - [main.sls:1, octal]
    - [main.sls:2, only salt://]
    - [main.sls:3, outside the file roots]
    - [main.sls:4, only jinja]
    - [main.sls:5, not both]
    - [main.sls:6, true or false]
    - [main.sls:7, absolute path]
    - [main.sls:8, does not remove]
    - [main.sls:9, Quote]
    - [main.sls:10, above zero]
    - [main.sls:11, "NAME: value"]

bad requisites:
  files:
    main.sls: |
      config: test.nop
      a: {test.nop: [require: [test: confg]]}
      b: {test.nop: [require: [file: config]]}
      c: {test.nop: [watch: config]}
      d: {test.nop: [require: [test.nop: config]]}
      e: {test.nop: [require_in: [sls: other]]}
  errors:
    - [main.sls:2, "Did you mean 'config'?"]
    - [main.sls:3, "Did you mean 'test: config'?"]
    - [main.sls:4, must be a list]
    - [main.sls:5, only the module]
    - [main.sls:6, matches no state]

cycle:
  files:
    main.sls: |
      entry: {test.nop: [require: [a]]}
      a: {test.nop: [require: [b]]}
      b: test.nop
      c: {test.nop: [watch_in: [b], onchanges: [a]]}
  errors:
    - - main.sls:2
      - "test: a\n  -> needs test: b (main.sls:2)\n  -> needs test: c (main.sls:4)\n  -> needs test: a (main.sls:4)"

lines are those of the source, not of Jinja's output:
  files:
    main.sls: |
      {#- A comment
          of two lines. -#}
      {% for n in range(20) -%}
      s{{ n }}:
        test.nop:
          - nmae: x
      {% endfor %}
      {{ 'z: test.nope' }}
  errors: [[main.sls:6, "Did you mean 'name'?"], [main.sls:8, test.nope]]

a line written by a macro in another file:
  files:
    main.sls: "{% from 'lib.jinja' import state %}\n{{ state('a') }}"
    lib.jinja: |
      {% macro state(id) %}
      {{ id }}:
        test.nop:
          - wrong: 1
      {% endmacro %}
  errors: [[lib.jinja:4, "'wrong'"]]

a line that cannot be traced says so:
  files: {main.sls: "{% filter reverse %}epon.tset :a{% endfilter %}"}
  errors: [[main.sls (line 1 after Jinja), test.nope]]

undefined in an import:
  files: {main.sls: "\n# x\n{% import 'web/map.jinja' as m %}", web/map.jinja: "#\n#\n{{ nope }}"}
  errors: [[web/map.jinja:3, "'nope' is undefined", Reached from main.sls:2]]

undefined inside data:
  files:
    main.sls: "include: [a, b, c]"
    a.sls: "{{ [nope] }}"
    b.sls: "{{ nope | json }}"
    c.sls: "{{ {'k': nope} | yaml }}"
  errors: [[a.sls:1, is undefined], [b.sls:1, is undefined], [c.sls:1, is undefined]]

jinja that is not supported or not allowed:
  files:
    main.sls: "include: [a, b, c, d, e, f, g]"
    a.sls: "#\n{{ salt['cmd.run']('true') }}"
    b.sls: "#\n{% import_yaml 'x' as x %}"
    c.sls: "#\n{{ 1 | traverse }}"
    d.sls: "#\n{{ ''.__class__.__mro__ }}"
    e.sls: "#\n{% include '../minion' %}"
    f.sls: "#\n{% include 'nope' %}"
    g.sls: "#\n{% include 'g.sls' %}"
  errors:
    - [a.sls:2, "salt['cmd.run'] is not supported"]
    - [b.sls:2, import_yaml]
    - [c.sls:2, traverse]
    - [d.sls:2, unsafe]
    - [e.sls:2, outside the file roots]
    - [f.sls:2, not in the file roots]
    - [g.sls:2, calls itself]
