# A front for CMake and scripts/. docs/development.md describes the targets.
.PHONY: all deps demo test lint format fuzz tsan install deb wheel clean
# Targets share build folders, and each one already uses every core.
.NOTPARALLEL:

all:
	@scripts/build

deps:
	@scripts/deps build

demo: deps all
	@scripts/demo

test lint format fuzz:
	@scripts/deps $@
	@scripts/$@

tsan:
	@scripts/deps test
	@scripts/tsan

install: all
	@scripts/install

deb wheel:
	@scripts/deps check
	@scripts/$@

clean:
	rm -rf build build-test build-fuzz build-tsan build-deb build-wheel dist
