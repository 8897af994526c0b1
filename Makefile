# `make help` lists the targets. Each installs what it needs, into build/ and through apt.

BOARD = nrf52840dk
SIGNATURE = ml-dsa-65
KEM = ml-kem-768
SHARES = 3
VERIFICATIONS = 2
MODE = swap
KERNELS = cortex-m4
OPTIMIZE =
FORMATS = 1,2
DELTAS = 1
RECEIPTS = 1
ADD_TRUST = 1
KEY_ON_DEVICE = 1
BUDGET = 4
VERSION = 0.0.0
QUICK_BOOT =
STAGE0 =

VENV := $(CURDIR)/build/venv
PYTHON := "$(VENV)/bin/python"
PIP := $(PYTHON) -m pip install --quiet --constraint constraints.txt
export PATH := $(VENV)/bin:$(PATH)
# The test tools are compiled as they are first used, and the tests start Python hundreds of times.
unexport PYTHONDONTWRITEBYTECODE

CAMPAIGNS := bench deltas leakage faults power-cuts kems fleet-bench fleet-rollout
.PHONY: help demo firmware sbom coverage test lint format test-zephyr clean $(CAMPAIGNS)
.NOTPARALLEL: # apt and pip must run one at a time

help:
	@echo 'make demo       sign, update and boot an emulated device'
	@echo 'make firmware   build/BOARD/bootloader.hex. Options (docs/options.md), now:'
	@echo '                  BOARD=$(BOARD) SIGNATURE=$(SIGNATURE) KEM=$(KEM) SHARES=$(SHARES)'
	@echo '                  VERIFICATIONS=$(VERIFICATIONS) MODE=$(MODE) KERNELS=$(KERNELS)'
	@echo '                  OPTIMIZE=$(OPTIMIZE) (speed or size; if empty, speed unless only size fits)'
	@echo '                  FORMATS=$(FORMATS) DELTAS=$(DELTAS) RECEIPTS=$(RECEIPTS)'
	@echo '                  ADD_TRUST=$(ADD_TRUST) KEY_ON_DEVICE=$(KEY_ON_DEVICE) BUDGET=$(BUDGET) VERSION=$(VERSION)'
	@echo '                  QUICK_BOOT=$(QUICK_BOOT) (0 or 1; if empty, 1 where the board locks the state)'
	@echo '                  STAGE0=$(STAGE0) (0 or 1; if empty, 1 where the map has one, unless FORMATS=1)'
	@echo 'make sbom       build/BOARD/bootloader.cdx.json: what that firmware links'
	@echo 'make test       the linters and the tests; ARGS="-m long" for those that CI leaves out'
	@echo 'make coverage   the lines of the tool and of the C core that the tests run'
	@echo 'make lint       the quick linters; `make format` mends the layout'
	@echo 'make test-zephyr ZEPHYR_BUILD=DIR   update scenarios on a finished Zephyr build'
	@echo 'Long campaigns, which take their options in ARGS: $(CAMPAIGNS)'

build/.build-ready: pyproject.toml constraints.txt sources.lock tools/setup/debian.sh
	@tools/setup/debian.sh build
	@test -x $(PYTHON) || python3 -m venv "$(VENV)"
	@echo 'Installing sign-update into build/venv'
	@$(PIP) pip # older ones take twice as long to read the index
	@$(PIP) --editable '.[sim]' filelock # the lab's builder needs it, and so the demo
	@$(PYTHON) tools/setup/sources.py
	@touch $@

build/.test-ready: build/.build-ready requirements-test.txt
	@tools/setup/debian.sh test
	@echo 'Installing the test tools into build/venv'
	@$(PIP) --no-compile --editable '.[sim,device,hsm,s3]' --requirement requirements-test.txt
	@touch $@

# BOARD is a name in boards/, or the path of a board's folder.
OUT = build/$(notdir $(BOARD:/=))

NO_ROOM = { echo 'The bootloader does not fit. docs/options.md lists what to drop, such as STAGE0=0.'; \
  exit 1; }

firmware: build/.build-ready
	@cmake -S . -B '$(OUT)' -G Ninja --toolchain cmake/cortex-m4.cmake --no-warn-unused-cli \
	  -DETS_PYTHON=$(PYTHON) '-DETS_BOARD=$(BOARD)' '-DETS_SIGNATURE=$(SIGNATURE)' \
	  '-DETS_KEM=$(KEM)' '-DETS_SHARES=$(SHARES)' '-DETS_VERIFICATIONS=$(VERIFICATIONS)' \
	  '-DETS_MODE=$(MODE)' '-DETS_KERNELS=$(KERNELS)' '-DETS_OPTIMIZE=$(OPTIMIZE)' \
	  '-DETS_FORMATS=$(FORMATS)' '-DETS_DELTAS=$(DELTAS)' '-DETS_RECEIPTS=$(RECEIPTS)' \
	  '-DETS_ADD_TRUST=$(ADD_TRUST)' '-DETS_BUDGET=$(BUDGET)' '-DETS_VERSION=$(VERSION)' \
	  '-DETS_KEY_ON_DEVICE=$(KEY_ON_DEVICE)' '-DETS_QUICK_BOOT=$(QUICK_BOOT)' '-DETS_STAGE0=$(STAGE0)' >/dev/null
	@if cmake --build '$(OUT)' -- --quiet >'$(OUT)/build.log'; then cat '$(OUT)/build.log'; \
	elif ! grep -q 'FLASH. overflowed' '$(OUT)/build.log'; then cat '$(OUT)/build.log'; exit 1; \
	elif test -z '$(OPTIMIZE)'; then \
	  echo 'The bootloader is too large for its area, so it is built with OPTIMIZE=size.'; \
	  cmake -DETS_OPTIMIZE=size '$(OUT)' >/dev/null && cmake --build '$(OUT)' -- --quiet || $(NO_ROOM); \
	else cat '$(OUT)/build.log'; $(NO_ROOM); fi
	@arm-none-eabi-size '$(OUT)/bootloader.elf'

sbom: firmware
	@$(PYTHON) -m etslab.sbom '$(OUT)/bootloader.elf'

demo: override BOARD = nrf52840dk-compact
demo: firmware
	@$(PYTHON) -m etslab.demo

C_FILES = find app boards bootloader tests tools -name '*.[ch]' -print0 | xargs -0

lint: build/.test-ready
	$(PYTHON) -m ruff check --quiet .
	$(PYTHON) -m ruff format --check --quiet .
	$(C_FILES) clang-format --dry-run -Werror
	$(PYTHON) -m mypy tools bootloader/port/baremetal bootloader/port/cortex-m zephyr/etsmap
	cd bootloader/crypto/cortex-m4 && $(PYTHON) -m mypy --strict --cache-dir=/dev/null .
	for model in boards/*/emulator.py; do $(PYTHON) -m mypy "$$model" || exit; done

format: build/.test-ready
	$(PYTHON) -m ruff format --quiet .
	$(C_FILES) clang-format -i

# pip takes one core, so the other tools are built meanwhile. A test that hangs is stopped after
# ten minutes, and its stack is shown.
test:
	@tools/setup/debian.sh test
	@{ tools/setup/renode.sh && tools/setup/hsm.sh && tools/setup/s3.sh; } & tools=$$!; \
	  $(MAKE) --no-print-directory lint; linted=$$?; wait $$tools && exit $$linted
	$(PYTHON) -m etslab.tidy
	$(PYTHON) -m pytest -q -n auto --dist worksteal -m 'not long' \
	  -o faulthandler_timeout=600 -o faulthandler_exit_on_timeout=true $(ARGS)

# The C is counted where it runs on this computer, so the emulated tests are left out.
COVERED = $(addprefix tests/,tool fleet device simulate/test_command.py core install pull \
  decapsulation/test_values.py decapsulation/test_refusals.py \
  crypto/test_classical.py crypto/test_post_quantum.py crypto/test_symmetric.py)
PYTHON_FLOOR = 90
C_FLOOR = 95

coverage: export COVERAGE_FILE = $(CURDIR)/build/coverage/python/data
coverage: build/.test-ready
	tools/setup/hsm.sh
	tools/setup/s3.sh
	mkdir -p build/coverage && cd build/coverage && rm -rf python c && mkdir python c
	find build/coverage -name '*.gcda' -delete
	ETS_COVERAGE=1 $(PYTHON) -m coverage run -m pytest -q -n auto $(COVERED) $(ARGS)
	$(PYTHON) -m coverage combine --quiet
	$(PYTHON) -m gcovr build/coverage/variants --filter bootloader/ --filter app/lib/ \
	  --exclude bootloader/port/ --merge-mode-functions=separate \
	  --gcov-suspicious-hits-threshold 0 --txt --print-summary \
	  --html-details build/coverage/c/index.html --fail-under-line $(C_FLOOR)
	$(PYTHON) -m coverage html --quiet --directory build/coverage/python
	$(PYTHON) -m coverage report --skip-covered --fail-under $(PYTHON_FLOOR)

test-zephyr: build/.test-ready
	@test -n '$(ZEPHYR_BUILD)' || { echo 'Usage: make test-zephyr ZEPHYR_BUILD=DIR' >&2; exit 2; }
	tools/setup/renode.sh
	$(PYTHON) -m pytest tests/zephyr '--zephyr-build=$(ZEPHYR_BUILD)' $(ARGS)

$(CAMPAIGNS): build/.test-ready
	@$(PYTHON) -m etslab.$(subst -,_,$@) $(ARGS)

clean:
	rm -rf build
