PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --quiet --disable-pip-version-check --constraint constraints.txt

# The tests start many processes, and each would compile the source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-all test-rigs soak lint bench samples clean

demo: $(VENV)/.runtime
	$(BIN)/rackwright demo $(ARGS)

test: $(VENV)/.test
	$(BIN)/pytest -n 3 --dist worksteal $(ARGS)

test-all: $(VENV)/.all .venv-peers/.installed .venv-ironic/.installed .venv-placement/.installed .venv-nova/.installed .venv-salt/.installed .venv-keystone/.installed .venv-schemathesis/.installed .venv-ansible/.installed
	$(BIN)/pytest -n 3 --dist worksteal -m "not rig" --no-skips $(ARGS)

test-rigs: $(VENV)/.libvirt .venv-peers/.installed .ramdisk/ipa.initramfs .ramdisk/tiny.initramfs .ramdisk/debian/.built .ramdisk/debian.qcow2
	$(BIN)/pytest -m rig --no-skips -o faulthandler_timeout=1800 $(ARGS)

soak: $(VENV)/.all
	RACKWRIGHT_TEST_FAULTS=200 $(BIN)/pytest -m real --no-skips -s -o faulthandler_timeout=0 tests/faults/test_faults.py $(ARGS)

lint: $(VENV)/.all
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.all .venv-ironic/.installed .venv-placement/.installed .venv-salt3008/.installed
	@missed=0; for name in $(or $(ARGS),scheduling accelerators servers inspection deploying states state_jobs overview startup); do \
		$(BIN)/python -m benchmarks.$$name || missed=1; done; exit $$missed

samples: $(VENV)/.runtime
	$(BIN)/oslo-config-generator --namespace rackwright --wrap-width 100 --output-file etc/rackwright.conf.sample
	$(BIN)/oslopolicy-sample-generator --namespace rackwright --output-file etc/policy.yaml.sample
	$(BIN)/python -m rackwright.systemd_units etc/systemd

clean:
	rm -rf $(VENV) .venv-* .ramdisk .tox build dist *.egg-info

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Rackwright needs Python 3.11 or newer. Name one: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.runtime: setup.cfg constraints.txt | $(BIN)/pip
	$(PIP) --editable .
	@touch $@

$(VENV)/.test: setup.cfg constraints.txt | $(BIN)/pip
	$(PIP) --editable '.[test]'
	@touch $@ $(VENV)/.runtime

$(VENV)/.all: setup.cfg constraints.txt | $(BIN)/pip
	$(PIP) --editable '.[test,browser,lint,postgresql,mysql,keystone]'
	@touch $@ $(VENV)/.test $(VENV)/.runtime

# It is built from source, which needs gcc, pkg-config and libvirt-dev.
$(VENV)/.libvirt: $(VENV)/.all
	$(PIP) libvirt-python
	@touch $@

# Stock clients, emulators and peers get their own environments, so that they share no library with the product.
.venv-%/.installed: tests/%.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --quiet --disable-pip-version-check --requirement $<
	@touch $@

.ramdisk/ipa.initramfs: inventory_api/boot/ramdisk.py inventory_api/boot/ramdisk_init.sh | $(VENV)/.all
	$(BIN)/rackwright ramdisk build --output $(@D)

.ramdisk/tiny.initramfs: tests/rigs/tiny_ramdisk.sh tests/rigs/cloud_init.sh
	sh $< $(@D)

.ramdisk/debian/.built: tests/rigs/debian_root.sh
	sh $< $(@D)

.ramdisk/debian.qcow2: tests/rigs/debian_disk.sh
	sh $< $@

# Of its 10,000 modules, the tests use six.
.venv-ansible/.installed: export PIP_NO_COMPILE = 0
