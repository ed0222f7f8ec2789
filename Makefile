# Each target sets up what it needs: Python packages in .venv, and any missing system tool.

VENV ?= .venv
BIN := $(abspath $(VENV))/bin
CORE ?= fast
NOTEBOOKS ?= my-notebooks
# Without bytecode, each process that a test starts would compile our source anew.
PYTEST := PYTHONDONTWRITEBYTECODE= "$(BIN)/python" -m pytest -n auto --maxprocesses 4 --dist worksteal
export PATH := $(BIN):$(CURDIR)/.tools/bin:$(PATH)

# The long tests, by their folders. The part "rest" takes every folder that is not named here.
PARTS := hardware proofs synthesis areas keys trust faults methods programs cores lessons
PART_hardware := axi core
PART_proofs := proofs
PART_synthesis := synthesis
PART_areas := areas
PART_keys := keys commands service
PART_trust := trust
PART_faults := faults
PART_methods := methods
PART_programs := programs custom export
PART_cores := cores papers ananyi
PART_lessons := teach

.PHONY: long-test-tools $(addprefix test-full-,$(PARTS) rest)
.PHONY: help demo notebook notebook-outputs isa-page test test-full lint bench bench-arm bitstream simulator-tools test-tools ssh-server service-tools browser emulator cross-compiler
.NOTPARALLEL:

help:
	@echo "make demo              sign, verify and agree on a key, on the simulated Verilog"
	@echo "make notebook          JupyterLab, on your own copy of the notebooks in $(NOTEBOOKS)/"
	@echo "make test              lint, then the tests"
	@echo "make test-full         the same, and then each part of the long tests"
	@echo "make test-full-PART    one part: $(PARTS) rest"
	@echo "make lint              ruff and mypy"
	@echo "make bench             cycles and estimated times, beside software"
	@echo "make bench-arm         the board's instructions for each call, counted under QEMU"
	@echo "make bitstream         with Vivado: the overlay, and wheels for the board in dist/"
	@echo "make notebook-outputs  run notebooks/ to refresh their outputs; ARGS='03 07' for some"
	@echo "make isa-page          write docs/development/isa.md from the definitions in hw/spec"
	@echo "ARGS=... is passed on to the command."

demo: $(VENV)/.base simulator-tools
	"$(BIN)/pynq-ecc" demo $(ARGS)

notebook: $(VENV)/.notebooks simulator-tools
	"$(BIN)/pynq-ecc" notebooks "$(NOTEBOOKS)" --open $(ARGS)

notebook-outputs: $(VENV)/.notebooks simulator-tools
	"$(BIN)/python" scripts/notebook_outputs.py $(ARGS)

isa-page: $(VENV)/.base
	page=$$("$(BIN)/python" scripts/isa_page.py) && printf '%s\n' "$$page" > docs/development/isa.md

bench: $(VENV)/.bench simulator-tools
	"$(BIN)/pynq-ecc" bench $(ARGS)

bench-arm: $(VENV)/.base
	@sh scripts/install-tools.sh c++ qemu-arm
	"$(BIN)/python" -m scripts.arm $(ARGS)

lint: $(VENV)/.test
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"

# The simulator is built beside the linters, since either would leave a core idle.
test: test-tools $(VENV)/.test
	@"$(BIN)/python" -c 'import pynq_driver; pynq_driver.connect("rtl").close()' & \
	$(MAKE) --no-print-directory lint; linted=$$?; wait; exit $$linted
	$(PYTEST) $(ARGS)

test-full: test $(addprefix test-full-,$(PARTS) rest)

$(addprefix test-full-,$(PARTS)): test-full-%: long-test-tools
	$(PYTEST) -m full $(addprefix tests/,$(PART_$*)) $(ARGS)

test-full-rest: long-test-tools
	$(PYTEST) -m full $(foreach part,$(PARTS),$(addprefix --ignore=tests/,$(PART_$(part)))) $(ARGS)

long-test-tools: test-tools cross-compiler ssh-server service-tools browser emulator $(VENV)/.dev

bitstream: $(VENV)/.base
	@command -v vivado >/dev/null || { echo "vivado is not on PATH: source its settings64.sh"; exit 1; }
	"$(BIN)/pynq-ecc" build --core $(CORE) --out build/ecc_$(CORE) --dist dist $(ARGS)

simulator-tools:
	@sh scripts/install-tools.sh c++ verilator || echo "Going on without a Verilog simulator."

test-tools:
	@sh scripts/install-tools.sh c++ verilator iverilog yosys tclsh openssl ssh-keygen git bwrap

ssh-server:
	@sh scripts/install-tools.sh sshd

service-tools:
	@sh scripts/install-tools.sh p11-kit pkcs11-tool libp11 nginx curl systemd-analyze

cross-compiler:
	@sh scripts/install-tools.sh arm-linux-gnueabihf-gcc

browser:
	@sh scripts/install-tools.sh chromium || echo "Going on without a browser."

emulator:
	@sh scripts/install-tools.sh qemu-arm || echo "Going on without an emulated ARM."

$(VENV)/.created:
	@sh scripts/create-venv.sh "$(VENV)"
	@touch $@

$(VENV)/.base: setup.py $(VENV)/.created
	@echo "Installing pynq-ecc and its Python packages in $(VENV)"
	@"$(BIN)/python" -m pip install --quiet --disable-pip-version-check --editable .
	@touch $@

# The tests import little of what they install, and compile that as they go.
$(VENV)/.dev $(VENV)/.test: PIP_OPTIONS := --no-compile

$(VENV)/.bench $(VENV)/.dev $(VENV)/.notebooks $(VENV)/.test: $(VENV)/.%: setup.py $(VENV)/.created
	@echo "Installing pynq-ecc[$*] and its Python packages in $(VENV)"
	@"$(BIN)/python" -m pip install --quiet --disable-pip-version-check $(PIP_OPTIONS) --editable ".[$*]"
	@touch $@ $(VENV)/.base
