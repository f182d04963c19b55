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
      {% from './map.jinja' import seen, who %}{% do seen.append(1) %}
      {{ who }}-{{ slspath }}: test.nop
    main.sls: |
      {% from 'web/map.jinja' import seen, who %}
      {{ who }}-{{ seen | length }}: test.nop
  arguments: ["web,main"]
  results: [web@web-web ok, main@web-0 ok]

the yaml renderer leaves braces alone:
  files:
    main.sls: |
      #!yaml
      "{{ a }}": test.nop
  results: ["{{ a }} ok"]

extend appends requisites and replaces the rest:
  files:
    main.sls: |
      include: [web]
      extend:
        a: {test.succeed_with_changes: [name: renamed, require: [d]]}
    web.sls: |
      a: {test.nop: [require: [c]]}
      b: test.nop
      c: test.nop
      d: test.nop
  results: [c ok, d ok, renamed ok changed, b ok]

exclude keeps what the excluded file includes:
  files:
    main.sls: "include: [web]\nexclude: [sls: web, id: b]\na: test.nop\nb: test.nop"
    web.sls: "include: [kept]\nw: test.nop"
    kept.sls: "k: test.nop"
  results: [k ok, a ok]

use copies arguments and no requisites:
  files:
    main.sls: |
      bad: test.fail_without_changes
      model: {test.succeed_with_changes: [unless: "true", require_any: [bad], use_in: [test: pushed]]}
      pulled: {test.succeed_with_changes: [use: [test: model]]}
      own: {test.succeed_with_changes: [use: [test: model], unless: "false"]}
      pushed: test.succeed_with_changes
  results: [bad failed, model failed, pulled ok, own ok changed, pushed ok]

onfail in its three forms:
  files:
    main.sls: |
      bad: test.fail_without_changes
      good: test.nop
      one: {test.succeed_with_changes: [onfail: [bad, good]]}
      any: {test.succeed_with_changes: [onfail_any: [bad, good]]}
      all: {test.succeed_with_changes: [onfail_all: [bad, good]]}
      none: {test.succeed_with_changes: [onfail: [good]]}
  results: [bad failed, good ok, one ok changed, any ok changed, all ok, none ok]

a pending change is no failure:
  files: {main.sls: "a: test.succeed_with_changes\nb: {test.succeed_with_changes: [onfail: [a]]}"}
  arguments: [main, test=True]
  results: [a pending changed, b ok]

one success is enough for the _any forms:
  files:
    main.sls: |
      bad: test.fail_without_changes
      good: test.succeed_with_changes
      a: {test.nop: [require_any: [bad, good]]}
      b: {test.nop: [watch_any: [bad, good]]}
      c: {test.nop: [require_any: [bad]]}
  results: [bad failed, good ok changed, a ok, b ok changed, c failed]

prereq runs before a change, wherever it is written:
  files:
    main.sls: |
      early: {test.succeed_with_changes: [prereq: [changing]]}
      changing: test.succeed_with_changes
      late: {test.succeed_with_changes: [prereq: [changing]]}
      same: test.nop
      needless: {test.succeed_with_changes: [prereq: [same]]}
  results: [early ok changed, late ok changed, changing ok changed, needless ok, same ok]

a failed prereq stops its target and what requires that:
  files:
    main.sls: |
      drain: {test.fail_without_changes: [prereq: [deploy]]}
      deploy: test.succeed_with_changes
      announce: {test.succeed_with_changes: [require: [deploy]]}
  results: [drain failed, deploy failed, announce failed]

listeners react once, after everything:
  files:
    main.sls: |
      ear: {test.nop: [listen: [a, b]]}
      a: test.succeed_with_changes
      b: {test.succeed_with_changes: [listen_in: [test: other]]}
      other: test.nop
      z: {test.nop: [order: last]}
  results: [ear ok, a ok changed, b ok changed, other ok, z ok, ear ok changed, other ok changed]

failhard ends the run:
  files: {main.sls: "a: test.fail_with_changes\nb: {test.fail_without_changes: [failhard: true]}\nc: test.nop"}
  results: [a failed changed, b failed]

check_cmd has the last word:
  files:
    main.sls: |
      a: {test.succeed_with_changes: [check_cmd: "false"]}
      b: {test.fail_with_changes: [check_cmd: "true"]}
  results: [a failed changed, b ok changed]

retry goes on until success or its last attempt:
  files:
    main.sls: |
      third: {cmd.run: [name: "echo >> a; test $(wc -l < a) = 3", retry: {attempts: 5, interval: 0}]}
      never: {cmd.run: [name: "echo >> b; test $(wc -l < b) = 3", retry: {attempts: 2, interval: 0}]}
  results: ["echo >> a; test $(wc -l < a) = 3 ok changed", "echo >> b; test $(wc -l < b) = 3 failed changed"]

guards may be functions or truth values:
  files:
    main.sls: |
      a: {test.succeed_with_changes: [unless: [{fun: file.directory_exists, path: WORK}]]}
      b: {test.succeed_with_changes: [onlyif: [{fun: grains.get, args: [rack], get_return: row}]]}
      c: {test.succeed_with_changes: [onlyif: false]}
  results: [a ok, b ok changed, c ok]

module.run in both styles:
  files:
    main.sls: |
      old: {module.run: [name: test.echo, text: hi]}
      new: {module.run: [test.echo: [hi], test.arg: [1, key: 2]]}
      bad: {module.run: [test.false: []]}
      test.ping: module.wait
      woken: {module.wait: [name: test.true, watch: [old]]}
  results: [test.echo ok changed, new ok changed, bad failed changed, test.ping ok, test.true ok changed]

compound and regular expression targets:
  files:
    top.sls: |
      base:
        "web\\d$": [match: pcre, a]
        "G@roles:db and not ( L@x,y or E@db.* )": [b]
        "P@os_family:Red.* or I@absent:1": [missing]
    a.sls: "a: test.nop"
    b.sls: "b: test.nop"
  arguments: []
  results: [a ok, b ok]

the json and py renderers, and globs in includes:
  files:
    main.sls: "include: ['part.*']"
    part/a.sls: |
      #!jinja|json
      {"{{ grains.id }}": "test.nop"}
    part/b.sls: |
      #!py
      def run():
          return {role: {"test.nop": []} for role in __salt__["grains.get"]("roles")}
  results: [web1 ok, web ok, db ok]

one ID with what it needs:
  files: {main.sls: "a: test.nop\nb: test.nop\nc: {test.nop: [require: [a]]}"}
  function: state.sls_id
  arguments: [c, main]
  results: [a ok, c ok]

one state without a file:
  files: {}
  function: state.single
  arguments: [test.succeed_with_changes, name=alone, test=True]
  results: [alone pending changed]

the call may exclude files and IDs:
  files: {main.sls: "include: [web]\na: test.nop\nb: test.nop", web.sls: "w: test.nop"}
  arguments: [main, "exclude=[{id: a}, web]"]
  results: [b ok]
