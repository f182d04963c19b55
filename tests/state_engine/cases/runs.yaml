# Results are in the order of the run. Without `arguments`, the SLS `main` is applied.
an empty file:
  files: {main.sls: "# nothing\n"}
  results: []

three ways to name a function:
  files:
    main.sls: |
      a: test.nop
      b: {test.nop: []}
      c: {test: [name: see, nop]}
  results: [a ok, b ok, see ok]

includes run first, once each, and may loop:
  files:
    main.sls: |
      m: test.nop
      include: [web, web.conf]
    web/init.sls: |
      include: [.conf, main]
      w: test.nop
    web/conf.sls: |
      include: [..shared]
      c: test.nop
    shared.sls: "s: test.nop"
  results: [s ok, c ok, w ok, m ok]

a file beats a folder:
  files: {main.sls: "file: test.nop", main/init.sls: "folder: test.nop"}
  results: [file ok]

order:
  files:
    main.sls: |
      last: {test.nop: [order: last]}
      minus: {test.nop: [order: -1]}
      plain: test.nop
      tie-b: {test.nop: [order: 5]}
      tie-a: {test.nop: [order: 5]}
      first: {test.nop: [order: first]}
  results: [first ok, tie-a ok, tie-b ok, plain ok, minus ok, last ok]

names keep their order and may override arguments:
  files:
    main.sls: |
      many:
        test.succeed_with_changes:
          - names: [z, y: [unless: "true"], x, z]
      none: {test.nop: [names: []]}
  results: [z ok changed, y ok, x ok changed, none ok]

requisites run depth first:
  files:
    main.sls: |
      a: {test.nop: [require: [d]]}
      b: test.nop
      c: {test.nop: [require: [test: e]]}
      d: {test.nop: [require: [id: f]]}
      e: test.nop
      f: {test.nop: [order: last]}
  results: [f ok, d ok, a ok, b ok, e ok, c ok]

requisites run by kind, then as listed:
  files:
    main.sls: |
      a: {test.nop: [watch: [b], require: [d, c]]}
      b: test.nop
      c: test.nop
      d: test.nop
  results: [d ok, c ok, b ok, a ok]

targets by name, glob and SLS:
  files:
    main.sls: |
      a: {test.nop: [require: [test: the-name, test: "g*", sls: other, sls: empty, test: "x[1]"]]}
      x[1]: test.nop
      g1: test.nop
      b: {test.nop: [name: the-name]}
    other.sls: "o: test.nop"
    empty.sls: ""
  arguments: ["main,other,empty"]
  results: [the-name ok, g1 ok, o ok, "x[1] ok", a ok]

failure spreads through require and watch:
  files:
    main.sls: |
      a: test.fail_with_changes
      b: {test.succeed_with_changes: [require: [a]]}
      c: {test.succeed_with_changes: [watch: [b]]}
      d: test.nop
  results: [a failed changed, b failed, c failed, d ok]

watch reacts only to changes:
  files:
    main.sls: |
      same: test.nop
      new: test.succeed_with_changes
      quiet: {test.nop: [watch: [same]]}
      fired: {test.nop: [watch: [same, new]]}
      guarded: {test.nop: [watch: [new], unless: "true"]}
      broken: {test.fail_without_changes: [watch: [new]]}
  results: [same ok, new ok changed, quiet ok, fired ok changed, guarded ok, broken failed]

onchanges needs a successful change:
  files:
    main.sls: |
      bad: test.fail_with_changes
      good: test.succeed_with_changes
      skipped: {test.succeed_with_changes: [onchanges: [bad]]}
      ran: {test.succeed_with_changes: [onchanges: [bad, good], require: [skipped]]}
  results: [bad failed changed, good ok changed, skipped ok, ran ok changed]

the _in forms:
  files:
    main.sls: |
      a: test.nop
      b: test.nop
      c: test.succeed_with_changes
      x: {test.fail_without_changes: [require_in: [test: a]]}
      y: {test.succeed_with_changes: [watch_in: [test: "b*"]]}
      z: {test.nop: [onchanges_in: [c]]}
  results: [x failed, a failed, y ok changed, b ok changed, z ok, c ok]

a pending change fires watch and onchanges:
  files:
    main.sls: |
      a: test.succeed_with_changes
      b: {cmd.wait: [watch: [a]]}
      c: {cmd.run: [onchanges: [a]]}
      d: cmd.wait
  arguments: [main, test=True]
  results: [a pending changed, b pending changed, c pending changed, d ok]

guards need all of their list:
  files:
    main.sls: |
      a: {test.succeed_with_changes: [unless: ["true", "true"]]}
      b: {test.succeed_with_changes: [unless: ["true", "false"]]}
      c: {test.succeed_with_changes: [onlyif: ["true", "true"]]}
      d: {test.succeed_with_changes: [onlyif: ["true", "false"]]}
      e: {test.succeed_with_changes: [creates: WORK]}
      f: {test.succeed_with_changes: [creates: [WORK, WORK/no]]}
  results: [a ok, b ok changed, c ok changed, d ok, e ok, f ok changed]

top file matchers:
  files:
    top.sls: |
      base:
        "web*": [a]
        "db*": [missing]
        "db1,web1": [match: list, b, a]
        "roles:D*": [match: grain, c]
        "rack:row:7": [match: grain, d]
        "rack:row:8": [match: grain, missing]
        "{{ grains.id }}": e
    a.sls: "a: test.nop"
    b.sls: "b: test.nop"
    c.sls: "c: test.nop"
    d.sls: "d: test.nop"
    e.sls: "e: test.nop"
  arguments: []
  results: [a ok, b ok, c ok, d ok, e ok]

imports see the variables of each SLS afresh:
  files:
    web/map.jinja: |
      {% set seen = [] %}{% set who = sls ~ '@' ~ tpldir %}
    web/init.sls: |
      {% from './map.jinja' import seen, who %}{% do seen.append(1) %}{% do grains.roles.append('x') %}
      {{ who }}-{{ slspath }}: test.nop
    main.sls: |
      {% from 'web/map.jinja' import seen, who %}
      {{ who }}-{{ seen | length }}-{{ grains.roles | length }}: test.nop
  arguments: ["web,main"]
  results: [web@web-web ok, main@web-0-2 ok]

the yaml renderer leaves braces alone:
  files:
    main.sls: |
      #!yaml
      "{{ a }}": test.nop
  results: ["{{ a }} ok"]
