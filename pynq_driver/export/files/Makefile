# make            builds the example, on Verilator 5
# make testbench  runs the testbench, on Icarus; VECTORS=FILE chooses its vectors
# For the sanitizers: make -B example CFLAGS="-g -fsanitize=address,undefined"

TOP := @TOP@
CFLAGS ?= -O2
CXXFLAGS ?= -O1
VECTORS ?= vectors.hex
VERILATOR ?= verilator
INCLUDE = $(shell $(VERILATOR) --getenv VERILATOR_ROOT)/include
MODEL_FLAGS = -std=c++17 -pthread -w -Ibuild/model -I"$(INCLUDE)" -I"$(INCLUDE)/vltstd"
OBJECTS := build/ecc.o build/ecc_programs.o build/example.o

.PHONY: testbench clean
.DELETE_ON_ERROR:

example: $(OBJECTS) build/model.o build/start_up.o
	$(CXX) $(CFLAGS) $(LDFLAGS) -pthread -o $@ $^

$(OBJECTS): build/%.o: %.c $(wildcard *.h)
	@mkdir -p build
	$(CC) -std=c99 -Wall -Wextra -pedantic $(CFLAGS) -c -o $@ $<

# Verilator's files are joined, since each would parse its headers anew.
build/model.cpp: $(TOP).v
	rm -rf build/model && mkdir -p build/model
	$(VERILATOR) --cc --prefix Vcore --top-module $(TOP) --Mdir build/model -O3 --no-timing \
		--x-assign fast --x-initial fast --output-split 20000 \
		-Wno-fatal -Wno-lint -Wno-style $<
	cat build/model/*Slow.cpp > build/start_up.cpp
	rm build/model/*Slow.cpp
	cat build/model/*.cpp > $@

build/model.o: build/model.cpp
	$(CXX) $(MODEL_FLAGS) $(CXXFLAGS) -c -o $@ $<

build/start_up.o: build/model.cpp simulation.cpp simulation.h
	$(CXX) $(MODEL_FLAGS) -c -o $@ -include verilated.cpp -include verilated_threads.cpp \
		-include build/start_up.cpp simulation.cpp

testbench: build/testbench
	vvp $< +vectors=$(VECTORS)

build/testbench: testbench.v $(TOP).v
	@mkdir -p build
	iverilog -s testbench -o $@ $^

clean:
	rm -rf build example
