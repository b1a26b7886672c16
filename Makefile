PYTHON ?= python3
VENV ?= .venv
DATA ?= ../shared/data
export DATA

BIN := $(VENV)/bin
PIP := -m pip install -qq --no-compile --disable-pip-version-check
TRAIN_VENV := .venv-train
PEER_VENV := .venv-peer
# PyPI's torch for Linux is a CUDA build of several GB. Empty uses only your own index.
TORCH_INDEX ?= https://download.pytorch.org/whl/cpu
# Many tests wait for a service, so three workers to a core finish sooner. 0 runs them in turn.
WORKERS ?= $(shell echo $$((3 * $$(nproc))))
MODEL ?= face glimpse voice eeg hybrid
# Exported so that the shell, not make, expands it: a file name may hold any character.
override VIDEO := $(value VIDEO)
export VIDEO

.PHONY: help setup demo class test lint train evaluate bench bench-live wheel lock microphone pictures clean
.PHONY: site unit provision update offline doctor logs renew revoke uninstall
.PHONY: server status replace retire backup restore test-guide
.PHONY: test-train test-provision test-arm64 test-picamera
.PHONY: pilot card aim test-vm states
.PHONY: district test-district app apps wheel-tutor schemas

help: ## list these targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "  make %-15s %s\n", $$1, $$2}' Makefile

setup: $(VENV)/.ready ## create .venv, and fetch Google's models and the demo's portrait
	@$(BIN)/python tools/fetch.py

# The light install takes the whole package's place, if someone puts it there.
$(VENV)/.ready: requirements.lock pyproject.toml $(wildcard $(VENV)/lib/*/site-packages/affectd-*+tutor.dist-info)
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "affectd needs Python 3.11 or later: set PYTHON=")'
	@echo "Setting up $(VENV); the first time, this takes a minute or two." >&2
	@$(PYTHON) -m venv $(VENV)
	@$(BIN)/python $(PIP) --no-deps --require-hashes -r requirements.lock
	@$(BIN)/python $(PIP) --no-deps --editable .
	@touch $@

microphone: setup ## add PyAudio, which compiles against PortAudio
	@$(BIN)/python -c 'import pyaudio' 2>/dev/null || $(BIN)/python $(PIP) pyaudio==0.2.14 2>/dev/null || \
	  { echo "PyAudio needs PortAudio's headers: apt install portaudio19-dev python3-dev gcc" >&2; exit 1; }

demo: setup $(if $(filter 1,$(LIVE)),microphone) ## play a sample through the real services; or VIDEO=file, or LIVE=1
	@$(BIN)/python tools/demo.py $(if $(filter 1,$(LIVE)),--live) $${VIDEO:+--video="$$VIDEO"}

class: setup ## show the teacher's and learners' pages, with a simulated class
	@$(BIN)/python tools/demo_class.py

test: setup ## run the tests; those without their corpus or program skip, and say why
	@$(MAKE) --no-print-directory microphone 2>/dev/null || true
	$(BIN)/pytest --numprocesses $(WORKERS) --maxprocesses 12 --dist worksteal $(ARGS)

test-train: $(TRAIN_VENV)/.ready ## check the training recipes on made-up data; changes no model
	PYTHONPATH=models $(TRAIN_VENV)/bin/python tests/training/smoke.py

test-provision: setup ## as root: provision a clean Debian under real systemd, over SSH
	$(BIN)/pytest -x tests/platform/provision.py $(ARGS)

test-vm: setup ## as root: boot a prepared card in a Trixie VM, and run a lesson on its devices
	$(BIN)/pytest -x tests/platform/vm.py $(ARGS)

test-guide: setup ## as root: follow the technician's guide, with a server and two units in containers
	$(BIN)/pytest -x tests/platform/guide.py $(ARGS)

test-district: setup ## run two sites on three RabbitMQ nodes, and stop one; RabbitMQ 4.2 must be on the PATH
	$(BIN)/pytest -x tests/platform/district.py $(ARGS)

test-arm64: setup ## as root: run the installed package on emulated arm64, Bookworm and Trixie
	$(BIN)/python tests/platform/arm64.py

test-picamera: setup ## as root: run the camera driver against real picamera2 in a VM
	$(BIN)/python tests/platform/picamera.py

lint: setup ## run ruff, mypy and import-linter
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

train: $(TRAIN_VENV)/.ready ## retrain from DATA; MODEL=eeg picks one, and ARGS= goes to its recipe
	@for model in $(MODEL); do PYTHONPATH=models $(TRAIN_VENV)/bin/python -m training.$$model $(ARGS) || exit; done

$(TRAIN_VENV)/.ready: pyproject.toml
	$(PYTHON) -m venv $(TRAIN_VENV)
	$(TRAIN_VENV)/bin/python $(PIP) $(if $(TORCH_INDEX),--extra-index-url $(TORCH_INDEX)) --editable '.[train]'
	@touch $@

evaluate: setup ## reproduce every accuracy figure from the shipped models
	@for part in camera voice eeg fusion personal fit; do $(BIN)/affectd evaluate $$part $(ARGS) || exit; done

bench: setup $(if $(BENCH),,$(PEER_VENV)/.ready) ## compare with MediaPipe and openSMILE, on VIDEO= if given; BENCH=name runs tests/benchmarks/name.py
	@$(BIN)/python tests/benchmarks/$(or $(BENCH),peer).py $(ARGS) \
	  $(if $(BENCH),,$(PEER_VENV)/bin/python $${VIDEO:+--video="$$VIDEO"})

bench-live: microphone $(PEER_VENV)/.ready ## the same with the live services and their drivers, and under a Pi 4's cap
	@$(PEER_VENV)/bin/python $(PIP) gpiozero msgspec pyaudio soxr
	@$(BIN)/python tests/benchmarks/live.py --peer $(PEER_VENV)/bin/python $(ARGS)

$(PEER_VENV)/.ready:
	@echo "Setting up $(PEER_VENV), of 1.2 GB. MediaPipe 0.10.21 needs Python 3.12 or older." >&2
	@$(PYTHON) -m venv $(PEER_VENV)
	@$(PEER_VENV)/bin/python $(PIP) mediapipe==0.10.21 opensmile 'numpy<2' 'pyarrow<17'
	@touch $@

wheel: setup ## build a wheel with all the models in it, into dist/
	@rm -f dist/affectd-*.whl
	@$(BIN)/python -m pip wheel -qq --no-deps --wheel-dir dist .

wheel-tutor: setup ## build a wheel of the tutor's side alone, into dist/tutor/
	@rm -f dist/tutor/affectd-*.whl
	@$(BIN)/python -m pip wheel -qq --no-deps --wheel-dir dist/tutor ./packaging/tutor

schemas: setup ## rewrite docs/schemas from the code, with the TypeScript types
	$(BIN)/python -m affectd.protocol.contract docs/schemas
	$(BIN)/python -m affectd.tutor.server.api.platform.openapi > docs/schemas/openapi.json
	$(BIN)/python tools/typescript_types.py

# Provisioning: docs/technicians.md. But for DRY, only variables on the command line count, because
# a shell may have a HOST of its own. The shell expands them, so that they stay text.
given = $(filter command,$(origin $(1)))
option = $(if $(call given,$(1)),$${$(1):+--$(2)="$$$(1)"})
switch = $(if $(call given,$(1)),$(if $(filter 1 yes true,$($(1))),--$(2)))
PLACE = $(call option,FOLDER,folder) $(if $(filter-out 0,$(DRY)),--dry-run) $(call option,UNIT,unit)
STEP = @$(BIN)/affectd site $(PLACE) $(call option,HOST,host) $(call option,JOBS,jobs)
APP_STEP = @$(BIN)/affectd app $(PLACE) $(call option,APP,app)
# A READ_ONLY that is misspelt, or set before 'make', must not leave an application free to command.
ALIKE = $(filter-out READ_ONLY,$(filter READ% Read% read% %ONLY %only RO ro,$(.VARIABLES)))
STRAY = $(strip $(if $(filter environment,$(origin READ_ONLY)),READ_ONLY) \
  $(foreach name,$(ALIKE),$(if $(call given,$(name)),$(name))))
SERVER_STEP = @$(BIN)/affectd server $(PLACE) $(call option,HOST,host) $(call option,KEY,key) $(call option,TUTOR_DATA,tutor-data)
# Make would otherwise expand a $ in these.
override WIFI := $(value WIFI)
override WIFI_PASSWORD := $(value WIFI_PASSWORD)
export WIFI WIFI_PASSWORD
WHEEL = --wheel dist/affectd-*.whl

site: setup ## create a site's authority and broker set-up: SITE= BROKER= JURISDICTION=; DRY=1 tries any step
	$(STEP) create $(call option,SITE,site) $(call option,BROKER,broker) $(call option,CA,ca) \
	  $(call option,JURISDICTION,jurisdiction) $(call option,REVIEWED_ON,reviewed-on) $(call switch,EXISTING,existing)

unit: setup ## issue a unit's bundle: UNIT= HOST= ROOM= CAMERA= MICROPHONE= EEG=; or a room's: ROSTER=file
	$(STEP) unit $(call option,ROSTER,roster) $(call option,CAMERA,camera) $(call option,EEG,eeg) \
	  $(call option,MICROPHONE,microphone) $(call option,LED_PIN,led-pin) $(call option,BUTTON_PIN,button-pin) \
	  $(call option,USERNAME,username) $(call option,ROOM,room)

app: setup ## issue the bundle of an MQTT application: APP=; with READ_ONLY=1 it cannot send commands
	$(if $(STRAY),$(error $(STRAY) would be ignored; write it as 'make app APP=name READ_ONLY=1'))
	$(APP_STEP) add $(call option,READ_ONLY,read-only)

apps: setup ## list the MQTT applications, with their rights and certificates
	$(APP_STEP) list

server: wheel ## install the broker and the tutor on HOST=; URL= CERT= KEY= PROXY=1
	$(SERVER_STEP) install $(WHEEL) $(call option,URL,url) $(call option,CERT,cert) $(call option,PROXY,proxy)

district: setup ## put SITES= (folders, with commas) on a cluster of NODES=; HOST= gives it their logins
	@$(BIN)/affectd district $(if $(filter-out 0,$(DRY)),--dry-run) $(call option,DISTRICT,folder) \
	  $(call option,NODES,nodes) $(call option,PORT,port) $(call option,SITES,sites) $(call option,HOST,host)

card: wheel ## make UNIT= install itself from a fresh SD card, mounted at BOOT=; WIFI= COUNTRY= SSH_KEY=
	@$(BIN)/affectd card $(PLACE) $(WHEEL) $(call option,BOOT,boot) $(call option,SSH_KEY,ssh-key) \
	  $${WIFI:+--wifi="$$WIFI"} $(call option,COUNTRY,country) $(call option,NETWORK,network)

provision: wheel ## install over SSH on UNIT=: units or rooms with commas, all, or failed; JOBS= at once
	$(STEP) provision $(WHEEL)

update: provision ## the same; a unit that then fails its health check is rolled back

states: setup ## give the site or a ROOM= the state TABLE=file, previous or shipped; 'make update' sends it
	$(STEP) states $(call option,TABLE,table) $(call option,ROOM,room)

offline: wheel ## keep what UNIT= downloaded, so that units like it need no internet
	$(STEP) offline $(WHEEL)

doctor: setup ## test each part of UNIT=
	$(STEP) doctor

aim: setup ## help to aim the camera of UNIT=, and save its [desk] settings
	$(STEP) aim

logs: setup ## show the latest log lines of UNIT=
	$(STEP) logs

pilot: setup ## fetch what UNIT= has kept for a pilot, as a table for each unit, into the folder TO=
	$(STEP) pilot $(call option,TO,to)

renew: setup ## reissue the certificates that expire within 180 days, or those of UNIT= or APP= now
	$(if $(call given,APP),$(APP_STEP),$(STEP)) renew

revoke: setup ## revoke every certificate of UNIT= or APP=
	$(if $(call given,APP),$(APP_STEP),$(STEP)) revoke

replace: setup ## give UNIT= a new key, for a new card or Pi, and revoke the old; WIPED=1 if its card is gone
	$(STEP) replace $(call switch,WIPED,wiped)

retire: setup ## wipe UNIT=, revoke it, and take it off the roster; WIPED=1 if you have wiped its card
	$(STEP) retire $(call switch,WIPED,wiped)

status: setup ## list every unit of the roster, or UNIT=, with version, sensors, heat and certificate
	$(STEP) status

backup: setup ## save the site's folder and the running tutor's files, encrypted, into TO=; KEEP=14
	$(SERVER_STEP) backup $(call option,TO,to) $(call option,KEEP,keep)

restore: wheel ## bring back what is lost, FROM= a backup or their folder; KEY= HOST=
	$(SERVER_STEP) restore $(WHEEL) $(call option,FROM,from) $(call switch,OVERWRITE,overwrite)

uninstall: setup ## remove affectd from UNIT=; PURGE=1 removes its stored data too
	$(STEP) uninstall $(call switch,PURGE,purge)

pictures: setup ## retake the pictures of the teacher's guide, in Chromium
	@$(BIN)/python tools/manual_pictures.py

# A unit keeps its system's NumPy, which is Bookworm's or Trixie's, so it has a lock of its own.
lock: ## rewrite both lock files from pyproject.toml (needs uv)
	uv pip compile --quiet --universal --python-version 3.11 --generate-hashes --no-annotate \
	  --custom-compile-command 'make lock' --extra evaluate --extra site --extra tables --group dev pyproject.toml -o requirements.lock
	printf '%s\n' "numpy==1.24.2; python_version < '3.12'" "numpy==2.2.4; python_version >= '3.13'" | \
	  uv pip compile --quiet --universal --python-version 3.11 --generate-hashes --no-annotate --constraints - \
	  --no-emit-package numpy --custom-compile-command 'make lock' pyproject.toml -o firmware_config/unit-requirements.lock

clean: ## remove the environments and all that was built or fetched
	rm -rf .venv .venv-* build dist models/google
