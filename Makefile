PYTHON ?= python3
BIN := .venv/bin
# On Linux, PyPI's PyTorch brings gigabytes of CUDA. To have those, give TORCH_INDEX=
TORCH_INDEX ?= https://download.pytorch.org/whl/cpu
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo quick test thorough lint pytest docs bench

demo: .venv/with-atari,video
	@echo "On two cores this takes two to six minutes, and 250k to 800k steps."
	$(BIN)/covey train PongDeterministic-v4 --target-score 18

# Tests import a fraction of what is installed, but do so in hundreds of processes.
.venv/with-dev: INSTALL += --no-compile
lint pytest: export PYTHONDONTWRITEBYTECODE =
quick: MARKS = -m "not slow"
test: MARKS = -m "not thorough"
quick test thorough: lint pytest

lint: .venv/with-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

pytest: .venv/with-dev
	$(BIN)/pytest --numprocesses 2 --dist worksteal $(MARKS)

docs: .venv/with-docs
	$(BIN)/mkdocs build

bench: .venv/with-bench
	$(BIN)/python benchmarks/run.py speed/pong_deterministic speed/pong_no_frameskip speed/throughput speed/classic_race speed/vector_race speed/update_race costs/step_cost costs/step_profile costs/start_up costs/growth

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info < (3, 11) and sys.exit("covey needs Python 3.11 or newer. Name one, as in: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

# A step of its own, so that an install which was interrupted does not go on without it.
# pip is silenced, since it calls an index that it cannot reach a conflict of versions.
.venv/torch-tried: constraints.txt | $(BIN)/python
ifeq ($(and $(TORCH_INDEX),$(shell uname)),Linux)
	@echo "Installing PyTorch's CPU build"
	@$(INSTALL) --no-deps --retries 1 --timeout 10 --index-url $(TORCH_INDEX) torch >/dev/null 2>&1 \
		|| echo "It could not be had from $(TORCH_INDEX), so PyTorch will come from PyPI."
endif
	@touch $@

# An empty file for each extra marks it as installed.
.venv/with-%: pyproject.toml constraints.txt | .venv/torch-tried
	@echo "Installing covey[$*] into .venv"
	$(INSTALL) --editable ".[$*]"
	@touch $@
