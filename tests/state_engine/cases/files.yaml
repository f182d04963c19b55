# A case that Salt 3006 ends differently says how under `unlike_salt`.
contents in their forms:
  pillar: "motd: {text: \"from\\npillar\"}"
  sls: |
    WORK/list: {file.managed: [contents: [a, 2]]}
    WORK/bare: {file.managed: [contents: a, contents_newline: false]}
    WORK/pillar: {file.managed: [contents_pillar: "motd:text"]}
    WORK/grain: {file.managed: [contents_grains: os_family]}
    WORK/empty: file.managed
    WORK/never: {file.managed: [contents: a, create: false]}
    WORK/templated: {file.managed: [contents: "{{ '{{ n }}' }}", template: jinja, context: {n: 4}]}
  after: {list: "a\n2\n", bare: a, pillar: "from\npillar\n", grain: "Debian\n", empty: "", templated: "4\n"}

modes of a file and of the folders made for it:
  tree: {tool 0750: "x"}
  sls: |
    WORK/a/file: {file.managed: [mode: 640, makedirs: true, dir_mode: 711]}
    WORK/tool: {file.managed: [source: "salt://tool", mode: keep]}
  after: {a/ 0711: null, a/file 0640: "", tool 0750: x}

extra arguments and an under-indented context reach the template:
  tree: {t: "{{ port }} {{ host }}\n"}
  sls: |
    WORK/f:
      file.managed:
        - source: salt://t
        - template: jinja
        - port: 80
        - context:
          host: h
  after: {f: "80 h\n"}

a local source with a checksum:
  before: {src: "a\n"}
  sls: "WORK/f: {file.managed: [source: WORK/src, source_hash: md5=60b725f10c9c85c70d97880dfe8191b3]}"
  after: {src: "a\n", f: "a\n"}

an edit of a file that an earlier state makes:
  sls: |
    make: {file.managed: [name: WORK/f, contents: "a=1", replace: false]}
    edit: {file.replace: [name: WORK/f, pattern: "1", repl: "2", backup: false]}
    copy: {file.copy: [name: WORK/g, source: WORK/f]}
    check: {file.exists: [name: WORK/g]}
  after: {f: "a=2\n", g: "a=2\n"}

exists fails:
  sls: "WORK/f: file.exists"
  fails: does not exist

serialize:
  before: {merged: "{\"a\": {\"x\": 1}}"}
  sls: |
    WORK/y: {file.serialize: [dataset: {b: [1, {c: null}], a: "yes"}]}
    WORK/j: {file.serialize: [dataset: {b: [1], a: é}, serializer: json]}
    WORK/merged: {file.serialize: [dataset: {a: {y: 2}}, formatter: json, merge_if_exists: true]}
  after:
    "y": "a: 'yes'\nb:\n- 1\n- c: null\n"
    j: "{\n  \"a\": \"é\",\n  \"b\": [\n    1\n  ]\n}\n"
    merged: "{\n  \"a\": {\n    \"x\": 1,\n    \"y\": 2\n  }\n}\n"

recursive modes:
  before: {d/ 0700: null, d/e/ 0700: null, d/e/f 0600: x}
  sls: "WORK/d: {file.directory: [dir_mode: 755, file_mode: 644, recurse: [mode]]}"
  after: {d/ 0755: null, d/e/ 0755: null, d/e/f 0644: x}

clean spares what is required or excluded:
  before: {d/old: x, d/sub/old: x, d/a.keep: x}
  sls: |
    WORK/d/new: {file.managed: [contents: n]}
    WORK/d: {file.directory: [clean: true, exclude_pat: "*.keep", require: [file: WORK/d/new]]}
  after: {d/new: "n\n", d/a.keep: x}

a file in the way of a directory:
  before: {d: x}
  sls: "WORK/d: file.directory"
  fails: force

force replaces it:
  before: {d: x}
  sls: "WORK/d: {file.directory: [force: true]}"
  after: {d/: null}

recurse:
  tree: {src/a: "{{ grains.id }}\n", src/sub/b: "b\n", src/skip.bak: x, src/empty/: null}
  before: {d/stale: x}
  sls: |
    WORK/d:
      file.recurse:
        - source: salt://src
        - template: jinja
        - clean: true
        - exclude_pat: "*.bak"
        - include_empty: true
        - file_mode: 640
        - dir_mode: 750
  after: {d/a 0640: "web1\n", d/sub/ 0750: null, d/sub/b 0640: "b\n", d/empty/: null}

recurse keeps links:
  tree: {src/a: x, src/l: ->a}
  sls: "WORK/d: {file.recurse: [source: 'salt://src', keep_symlinks: true]}"
  after: {d/a: x, d/l: ->a}

symlinks:
  before: {moved: ->old, file: x, saved: y}
  sls: |
    WORK/a/new: {file.symlink: [target: there, makedirs: true]}
    WORK/moved: {file.symlink: [target: new]}
    WORK/file: {file.symlink: [target: t, force: true]}
    WORK/saved: {file.symlink: [target: t, backupname: WORK/saved.old]}
  after: {a/new: ->there, moved: ->new, file: ->t, saved: ->t, saved.old: "y"}

a file in the way of a link:
  before: {f: x}
  sls: "WORK/f: {file.symlink: [target: t]}"
  fails: neither force nor backupname

copy and rename:
  before: {a: "1", kept: "2", forced: "3", dir/x: "4", from: "5"}
  sls: |
    WORK/kept: {file.copy: [source: WORK/a]}
    WORK/forced: {file.copy: [source: WORK/a, force: true]}
    WORK/dir2: {file.copy: [source: WORK/dir]}
    WORK/new/to: {file.rename: [source: WORK/from, makedirs: true]}
  after: {a: "1", kept: "2", forced: "1", dir/x: "4", dir2/x: "4", new/to: "5"}

replace, with a backup:
  before: {f 0640: "Port 22\nport 23\n"}
  sls: |
    WORK/f: {file.replace: [pattern: '^(port) 2\d$', repl: '\1 80', flags: [IGNORECASE, MULTILINE]]}
  after: {f 0640: "Port 80\nport 80\n", f.bak: "Port 22\nport 23\n"}

replace adds what it does not find:
  before: {a: x, b: "x\n", c: "x\n"}
  sls: |
    WORK/a: {file.replace: [pattern: ^k=0, repl: k=1, append_if_not_found: true, backup: false]}
    WORK/b: {file.replace: [pattern: ^k=.*, repl: k=1, prepend_if_not_found: true, backup: false]}
    WORK/c: {file.replace: [pattern: x, repl: 'C:\new', backslash_literal: true, backup: false]}
    WORK/d: {file.replace: [pattern: x, repl: y, ignore_if_missing: true]}
  after: {a: "x\nk=1\n", b: "k=1\nx\n", c: "C:\\new\n"}

edits keep a byte order mark and CRLF:
  unlike_salt: It does not match the first line or `$`, and adds lines with LF.
  before: {f: "\ufeffa=1\r\nb=1\r\n"}
  sls: |
    one: {file.replace: [name: WORK/f, pattern: ^a=1$, repl: a=2, backup: false]}
    two: {file.append: [name: WORK/f, text: c=é]}
  after: {f: "\ufeffa=2\r\nb=1\r\nc=é\r\n"}

comment and uncomment:
  before: {a: "bind 1\n#bind 2\nother\n", b: "#bind 1\n# bind 2\n#other\n"}
  sls: |
    WORK/a: {file.comment: [regex: ^bind, backup: false]}
    WORK/b: {file.uncomment: [regex: ^bind, backup: false]}
  after: {a: "#bind 1\n#bind 2\nother\n", b: "bind 1\n bind 2\n#other\n"}

comment finds nothing:
  before: {a: "x\n"}
  sls: "WORK/a: {file.comment: [regex: ^bind]}"
  fails: No line

append and prepend:
  tree: {t: "from {{ grains.id }}\n"}
  before: {a: "one   two\nlast", b: "x\n", c: "x\n"}
  sls: |
    WORK/a: {file.append: [text: [one two, three, "four\nfive"]]}
    WORK/b: {file.append: [source: "salt://t"]}
    WORK/c: {file.prepend: [text: [first, x]]}
    WORK/d/e: {file.append: [text: new, makedirs: true]}
  after: {a: "one   two\nlast\nthree\nfour\nfive\n", b: "x\nfrom web1\n", c: "first\nx\n", d/e: "new\n"}

blockreplace:
  before: {a: "1\n# <\nold\n# >\n2\n", b: "1\n", c: "1\n2\n"}
  sls: |
    {% for name, how in {'a': 'show_changes: true', 'b': 'append_if_not_found: true', 'c': 'insert_before_match: ^2'}.items() %}
    WORK/{{ name }}: {file.blockreplace: [marker_start: "# <", marker_end: "# >", content: new, backup: false, {{ how }}]}
    {% endfor %}
  after: {a: "1\n# <\nnew\n# >\n2\n", b: "1\n# <\nnew\n# >\n", c: "1\n# <\nnew\n# >\n2\n"}

a block without its end:
  before: {a: "# <\nprecious\n"}
  sls: "WORK/a: {file.blockreplace: [marker_start: '# <', marker_end: '# >', content: x, append_if_not_found: true]}"
  fails: without

line in its four modes:
  before: {a: &lines "[s]\n  k = 1\n  z\n", b: *lines, c: *lines, d: *lines, e: *lines, f: *lines}
  sls: |
    WORK/a: {file.line: [mode: replace, match: k =, content: k = 2]}
    WORK/b: {file.line: [mode: delete, match: ^\s+k]}
    WORK/c: {file.line: [mode: insert, after: k = 1, content: new]}
    WORK/d: {file.line: [mode: insert, location: start, content: new]}
    WORK/e: {file.line: [mode: ensure, after: '\[s', before: z, content: k = 3]}
    WORK/f: {file.line: [mode: ensure, before: k =, content: new]}
  after:
    a: "[s]\n  k = 2\n  z\n"
    b: "[s]\n  z\n"
    c: "[s]\n  k = 1\n  new\n  z\n"
    d: "new\n[s]\n  k = 1\n  z\n"
    e: "[s]\nk = 3\n  z\n"
    f: "[s]\nnew\n  k = 1\n  z\n"

an anchor that is not unique:
  before: {a: "x\nx\n"}
  sls: "WORK/a: {file.line: [mode: insert, after: x, content: y]}"
  fails: matches 2

archives:
  tree: {a.tar.gz: {top/bin/x: "1", top/l: ->bin/x}, b.zip: {one: "1", two/three: "3"}}
  sls: |
    WORK/a: {archive.extracted: [source: "salt://a.tar.gz"]}
    WORK/b: {archive.extracted: [source: "salt://b.zip", enforce_toplevel: false]}
    WORK/c: {archive.extracted: [source: "salt://a.tar.gz", options: --strip-components=1, enforce_toplevel: false]}
    WORK/d: {archive.extracted: [source: "salt://a.tar.gz", if_missing: WORK/a/top/bin/x]}
  after: {a/top/bin/x: "1", a/top/l: ->bin/x, b/one: "1", b/two/three: "3", c/bin/x: "1", c/l: ->bin/x}

an archive without a top directory:
  tree: {a.zip: {one: "1"}}
  sls: "WORK/a: {archive.extracted: [source: 'salt://a.zip']}"
  fails: enforce_toplevel

an archive that climbs out:
  unlike_salt: It leaves such members to tarfile.
  tree: {a.tar.gz: {top/../../x: "1"}}
  sls: "WORK/a: {archive.extracted: [source: 'salt://a.tar.gz']}"
  fails: leads outside

an archive that writes through its own link:
  unlike_salt: It leaves such members to tarfile.
  tree: {a.tar.gz: {top/l: ->../.., top/l/x: "1"}}
  sls: "WORK/a: {archive.extracted: [source: 'salt://a.tar.gz']}"
  fails: no directory

a file that is no archive:
  tree: {a.tar.gz: "<html>"}
  sls: "WORK/a: {archive.extracted: [source: 'salt://a.tar.gz']}"
  fails: no whole zip or tar

hosts:
  before: {hosts: "# top\n127.0.0.1 localhost\n10.0.0.1\t\ta b\n10.0.0.2\t\tgone\n10.0.0.5\t\tx y\n"}
  sls: |
    a: {host.present: [ip: 10.0.0.3, clean: true, comment: moved]}
    c: {host.present: [ip: 10.0.0.1]}
    gone: {host.absent: [ip: 10.0.0.2]}
    10.0.0.5: {host.only: [hostnames: [y, z]]}
  unlike_salt: It reformats the lines that it does not change.
  after: {hosts: "# top\n127.0.0.1 localhost\n10.0.0.1\t\tb c\n10.0.0.5\t\ty z\n10.0.0.3\t\ta\t\t# moved\n"}

authorized keys:
  tree: {k.pub: "# mine\nssh-ed25519 CCCC c@host\n"}
  before: {keys: "# kept\nssh-rsa AAAA old\nssh-rsa BBBB gone\n"}
  sls: |
    {% set common = 'user: %s, config: WORK/keys' % grains.username %}
    AAAA: {ssh_auth.present: [comment: new, options: [no-pty, 'command="a b"'], {{ common }}]}
    BBBB: {ssh_auth.absent: [{{ common }}]}
    file: {ssh_auth.present: [source: "salt://k.pub", {{ common }}]}
  after: {keys: "# kept\nno-pty,command=\"a b\" ssh-rsa AAAA new\nssh-ed25519 CCCC c@host\n"}

scripts:
  tree: {s.sh: "#!/bin/sh\necho {{ n }} \"$@\" > out\n"}
  sls: |
    run: {cmd.script: [source: "salt://s.sh", args: "'a  b' c", template: jinja, context: {n: 1}, cwd: WORK, creates: WORK/out]}
  after: {out: "1 a  b c\n"}

a script saved on Windows:
  unlike_salt: It fails to start it.
  tree: {s.sh: "\ufeff#!/bin/sh\r\necho $1 > out\r\n"}
  sls: "salt://s.sh word: {cmd.script: [cwd: WORK, creates: WORK/out]}"
  after: {out: "word\n"}

clean keeps what a required state put in the same folder:
  tree: {one/a: "1", two/b: "2"}
  sls: |
    one: {file.recurse: [name: WORK/d, source: "salt://one"]}
    two: {file.recurse: [name: WORK/d, source: "salt://two", clean: true, require: [file: one]]}
  after: {d/a: "1", d/b: "2"}

clean knows a required file by any spelling:
  before: {d/a: "1\n", d/old: ""}
  sls: |
    a: {file.managed: [name: WORK/d//a, contents: "1"]}
    d: {file.directory: [name: WORK//d, clean: true, require: [file: a]]}
  after: {d/a: "1\n"}
  unlike_salt: it compares the names as text

a backup in the place of the original:
  before: {d/a: "1"}
  sls: "WORK/d: {file.symlink: [target: /none, backupname: d, force: true]}"
  fails: what it is to keep
  unlike_salt: it loses the folder

line changes only the first match:
  before: {a: "Port 22\nGatewayPorts no", b: "x\nax\nx\n"}
  sls: |
    WORK/a: {file.line: [mode: replace, match: Port, content: Port 2222]}
    WORK/b: {file.line: [mode: delete, content: x]}
  after: {a: "Port 2222\nGatewayPorts no", b: "ax\n"}
  repeats: true

append tells values that look like comments apart:
  before: {a: "color = #000\nsize = 1 # why\n"}
  sls: "WORK/a: {file.append: [text: ['color = #fff', size = 1]]}"
  after: {a: "color = #000\nsize = 1 # why\ncolor = #fff\n"}
  unlike_salt: it takes both for one line

uncomment of an indented line:
  before: {a: "  #Root yes\n"}
  sls: "WORK/a: {file.uncomment: [regex: Root, backup: false]}"
  after: {a: "  Root yes\n"}
  unlike_salt: it fails

a binary file among templates:
  tree: {d/t: "{{ 1 }}", d/image: "\0{{"}
  sls: "WORK/d: {file.recurse: [source: 'salt://d', template: jinja]}"
  after: {d/t: "1", d/image: "\0{{"}
  unlike_salt: it copies only what is not UTF-8

a merge keeps the meaning of other keys:
  before: {y: "mode: 0644\nday: 2020-01-01\n", i: "[s]\nKey = 1\n"}
  sls: |
    WORK/y: {file.serialize: [dataset: {z: 1}, merge_if_exists: true]}
    WORK/i: {file.serialize: [dataset: {s: {Other: 2}}, serializer: configparser, merge_if_exists: true]}
  after: {y: "day: 2020-01-01\nmode: 420\nz: 1\n", i: "[s]\nkey = 1\nother = 2\n\n\n"}

an archive that something else extracted:
  tree: {a.tar.gz: {top/x: "1"}}
  before: {a/top/x: "1", a/top/mine: "", b/top/x: "1", b/top/mine: "", c/top/x: old}
  sls: |
    WORK/a: {archive.extracted: [source: "salt://a.tar.gz", skip_files_list_verify: true, clean: true]}
    WORK/b: {archive.extracted: [source: "salt://a.tar.gz", source_hash_update: true, clean: true]}
    WORK/c: {archive.extracted: [source: "salt://a.tar.gz", source_hash_update: true]}
  after: {a/top/x: "1", a/top/mine: "", b/top/x: "1", b/top/mine: "", c/top/x: "1"}
  unlike_salt: it needs a source_hash

a form feed does not end a line:
  before: {hosts: "10.0.0.1 a # b\fc\n"}
  sls: "d: {host.present: [ip: 10.0.0.2]}"
  after: {hosts: "10.0.0.1 a # b\fc\n10.0.0.2\t\td\n"}
  unlike_salt: it rewrites every line
