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
      d: {test.nop: [], test.fail_with_changes: []}
  errors:
    - [main.sls:1, quote it]
    - [main.sls:2, must have a function]
    - [main.sls:3, Nothing follows]
    - [main.sls:4, already has]

no function:
  files: {main.sls: "c: {test: []}"}
  errors: [[main.sls:1, names no function]]

names and order:
  files:
    main.sls: |
      a: {test.nop: [name: 123]}
      b: {test.nop: [names: x]}
      c: {test.nop: [order: soon]}
  errors: [[main.sls:1, quote it], [main.sls:2, a list], [main.sls:3, "'first'"]]

missing includes:
  files: {main.sls: "include:\n  - nope\n  - 'a*'\n  - /etc/passwd"}
  errors: [[main.sls:2, nope/init.sls], [main.sls:3, "matches 'a*'"], [main.sls:4, outside the file roots]]

include above the root:
  files: {main.sls: "include: [..a]"}
  errors: [[main.sls:1, outside the file roots]]

extend of nothing:
  files: {main.sls: "config: test.nop\nextend:\n  confg: {test: [order: 1]}"}
  errors: [[main.sls:3, "Did you mean 'config'?"]]

malformed exclude:
  files: {main.sls: "exclude:\n  - name: a"}
  errors: [[main.sls:2, "- sls: NAME"]]

a requisite on an excluded state:
  files: {main.sls: "exclude: [id: a]\na: test.nop\nb: {test.nop: [require: [a]]}"}
  errors: [[main.sls:3, matches no state]]

another renderer:
  files: {main.sls: "#!mako|yaml\n"}
  errors: [[main.sls:1, "renderer 'mako'"]]

a fault in Python:
  files: {main.sls: "#!py\ndef run():\n    return 1 / 0"}
  errors: [[main.sls:3, ZeroDivisionError]]

a fault in JSON:
  files: {main.sls: "#!json\n{\n'a': 1}"}
  errors: [[main.sls:3, Invalid JSON]]

another matcher:
  files: {top.sls: "base:\n  'w.*':\n    - match: range\n    - canary"}
  errors: [[top.sls:2, "'range'"]]

a broken compound target:
  files: {top.sls: "base:\n  '*': [canary]\n  'G@os:Debian and': [canary]"}
  errors: [[top.sls:3, "G@os:Debian and"]]

unknown environment:
  files: {top.sls: "dev: {'*': [canary]}"}
  errors: [[top.sls:1, "'dev'"]]

unknown functions and arguments:
  files:
    main.sls: |
      a: docker_image.present
      b: file.manged
      c: {cmd.wait: [unles: "true"]}
      d: {cmd.wait: [bg: true]}
      e: test.show_notification
  errors:
    - [main.sls:1, "module 'docker_image' is not supported"]
    - [main.sls:2, "Did you mean 'file.managed'?"]
    - [main.sls:3, "Did you mean 'unless'?"]
    - [main.sls:4, "does not support the argument 'bg'"]
    - [main.sls:5, "'text' is missing"]

bad values:
  files:
    main.sls: |
      WORK/a: {file.managed: [mode: 999]}
      WORK/b: {file.managed: [source: "s3://bucket/b"]}
      WORK/c: {file.managed: [source: "salt://../minion"]}
      WORK/d: {file.managed: [template: mako]}
      WORK/e: {file.managed: [source: "salt://e", contents: e]}
      WORK/f: {file.managed: [makedirs: maybe]}
      relative: file.directory
      WORK/g/..: file.absent
      h: {cmd.wait: [onlyif: [echo a: b]]}
      i: {cmd.wait: [timeout: -1]}
      j: {cmd.wait: [env: A=1]}
      WORK/k: {file.replace: [pattern: "(", repl: x]}
      WORK/l: {file.replace: [pattern: x, repl: '\1']}
      vim-: pkg.installed
      m: {user.present: [name: --help]}
      n: {cron.present: [name: "true\n* * * * * false"]}
      o: {host.present: [ip: 10.0.0.256]}
      p: {module.run: [name: test.pong]}
      q: {test.nop: [retry: {attemps: 3}]}
      r: {test.nop: [unless: [fun: file.exists]]}
  errors:
    - [main.sls:1, octal]
    - [main.sls:2, starts with salt://]
    - [main.sls:3, outside the file roots]
    - [main.sls:4, "jinja, py"]
    - [main.sls:5, only one of]
    - [main.sls:6, true or false]
    - [main.sls:7, absolute path]
    - [main.sls:8, does not remove]
    - [main.sls:9, Quote]
    - [main.sls:10, seconds]
    - [main.sls:11, "NAME: value"]
    - [main.sls:12, not a regular expression]
    - [main.sls:13, backslash_literal]
    - [main.sls:14, not the name of a package]
    - [main.sls:15, does not start with a dash]
    - [main.sls:16, one line]
    - [main.sls:17, IPv4 or IPv6]
    - [main.sls:18, "Did you mean 'test.ping'?"]
    - [main.sls:19, "'attempts'"]
    - [main.sls:20, "'file.exists' is not supported"]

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
          - nme: 1
      {% endmacro %}
  errors: [[lib.jinja:4, "'nme'"]]

a fault in imported YAML:
  files:
    main.sls: "{% import_yaml 'defaults.yaml' as d %}"
    defaults.yaml: "{% for n in range(3) %}\nk{{ n }}: 1\n{% endfor %}\na:\n\tb: 1\n"
  errors: [[defaults.yaml:5, tab]]

text that a filter made has the line of its block:
  files: {main.sls: "{% filter reverse %}epon.tset :a{% endfilter %}"}
  errors: [[main.sls:1, test.nope]]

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
    a.sls: "#\n{{ salt['reg.read_value']('x') }}"
    b.sls: "#\n{% import_yaml 'x' as x %}"
    c.sls: "#\n{{ 1 | travers }}"
    d.sls: "#\n{{ ''.__class__.__mro__ }}"
    e.sls: "#\n{% include '../minion' %}"
    f.sls: "#\n{% include 'nope' %}"
    g.sls: "#\n{% include 'g.sls' %}"
  errors:
    - [a.sls:2, "'reg.read_value' is not supported"]
    - [b.sls:2, not in the file roots]
    - [c.sls:2, "Did you mean 'traverse'?"]
    - [d.sls:2, unsafe]
    - [e.sls:2, outside the file roots]
    - [f.sls:2, not in the file roots]
    - [g.sls:2, calls itself]

a requisite's list indented too little:
  files:
    main.sls: |
      a:
        test.nop:
          - onchanges:
          - cmd: b
      b:
        test.nop:
          - onfail:
          - test: a
  errors: [[main.sls:3, indent them further], [main.sls:7, indent them further]]

an ID of another module in require_in:
  files: {main.sls: "a: test.nop\nb: {test.nop: [require_in: [file: a]]}"}
  errors: [[main.sls:2, "Did you mean 'test: a'"]]
