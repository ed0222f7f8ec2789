// The Verilated coprocessor between a host on its AXI slave and a memory on its AXI master.
//
// No output of the design depends on an input of the same cycle. So a cycle's handshakes can be
// read off before it is evaluated, and it takes one evaluation for each clock edge.

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <cstring>
#include <deque>
#include <string>
#include <vector>

#include "Vdesign.h"
#include "Vdesign___024root.h"
#include "verilated.h"
#include "verilated_syms.h"
#if VM_TRACE
#include "verilated_vcd_c.h"
#endif

// Recomputes all logic from the registers. It is no documented part of Verilator, so it may go.
__attribute__((weak)) void Vdesign___024root___eval_settle(Vdesign___024root*);

namespace {

enum Response : uint8_t { OKAY = 0, SLVERR = 2, DECERR = 3 };
enum MemoryMode { WORKING, STALLED, FAILING };  // as in simulator.py

constexpr int RESET_CYCLES = 16;

// Takes every address and word at once, and answers `latency` cycles later.
class Memory {
  public:
    MemoryMode mode = WORKING;

    Memory(uint32_t* words, uint32_t base, uint32_t size, uint32_t latency)
        : words(words), base(base), size(size), latency(latency) {}

    void serve(Vdesign& design, uint64_t cycle) {
        design.m_axi_arready = design.m_axi_awready = design.m_axi_wready = mode != STALLED;
        answerRead(design, cycle);
        answerWrite(design, cycle);
        if (mode == STALLED) return;
        if (design.m_axi_arvalid)
            reads.push_back({design.m_axi_araddr, design.m_axi_arlen + 1u, cycle + latency, OKAY});
        if (design.m_axi_awvalid)
            writes.push_back({design.m_axi_awaddr, design.m_axi_awlen + 1u, 0, OKAY});
        if (design.m_axi_wvalid) written.push_back(design.m_axi_wdata);
        storeWords(cycle);
    }

    bool operator==(const Memory& other) const {
        return mode == other.mode && reads == other.reads && writes == other.writes &&
               responses == other.responses && written == other.written;
    }

  private:
    struct Burst {
        uint32_t address, beats;
        uint64_t due;
        Response response;

        bool operator==(const Burst& other) const {
            return address == other.address && beats == other.beats && due == other.due &&
                   response == other.response;
        }
    };

    uint32_t* words;
    uint32_t base, size, latency;
    std::deque<Burst> reads, writes, responses;
    std::deque<uint32_t> written;

    Response check(uint32_t address) const {
        if ((address - base) / 4 >= size) return DECERR;
        return mode == FAILING ? SLVERR : OKAY;
    }

    bool isDue(const std::deque<Burst>& queue, uint64_t cycle) const {
        return mode != STALLED && !queue.empty() && queue.front().due <= cycle;
    }

    void answerRead(Vdesign& design, uint64_t cycle) {
        design.m_axi_rvalid = isDue(reads, cycle);
        design.m_axi_rdata = 0;
        if (!design.m_axi_rvalid) return;
        Burst& burst = reads.front();
        design.m_axi_rresp = check(burst.address);
        design.m_axi_rlast = burst.beats == 1;
        if (design.m_axi_rresp == OKAY) design.m_axi_rdata = words[(burst.address - base) / 4];
        if (!design.m_axi_rready) return;
        burst.address += 4;
        if (--burst.beats == 0) reads.pop_front();
    }

    void answerWrite(Vdesign& design, uint64_t cycle) {
        design.m_axi_bvalid = isDue(responses, cycle);
        if (!design.m_axi_bvalid) return;
        design.m_axi_bresp = responses.front().response;
        if (design.m_axi_bready) responses.pop_front();
    }

    void storeWords(uint64_t cycle) {
        for (; !writes.empty() && !written.empty(); written.pop_front()) {
            Burst& burst = writes.front();
            const Response response = check(burst.address);
            if (response == OKAY) words[(burst.address - base) / 4] = written.front();
            burst.response = std::max(burst.response, response);
            burst.address += 4;
            if (--burst.beats) continue;
            burst.due = cycle + latency;
            responses.push_back(burst);
            writes.pop_front();
        }
    }
};

// Verilator has named a variable's width in two ways.
template <typename Variable>
auto widthOf(const Variable& variable, int) -> decltype(uint32_t(variable.entBits())) {
    return variable.entBits();
}

template <typename Variable>
uint32_t widthOf(const Variable& variable, long) {
    return variable.packed().elements();
}

// Counts the bits that change in the variables that the Verilog marks as public.
class Watch {
  public:
    struct Variable {
        std::string name;
        const uint8_t* now;
        std::vector<uint8_t> before;
        uint32_t width, entryBytes;
        uint64_t toggles;
    };
    std::vector<Variable> variables;
    std::vector<uint32_t> trace;  // one count for each cycle
    bool running = false;

    void start(VerilatedContext& context) {
        variables.clear();
        trace.clear();
        for (const auto& [path, scope] : *context.scopeNameMap()) {
            if (!scope->varsp()) continue;
            for (const auto& [name, variable] : *scope->varsp()) {
                const auto* now = static_cast<const uint8_t*>(variable.datap());
                variables.push_back({std::string(path) + "." + name,
                                     now,
                                     {now, now + variable.totalSize()},
                                     widthOf(variable, 0),
                                     variable.entSize(),
                                     0});
            }
        }
        running = true;
    }

    void count() {
        uint32_t total = 0;
        for (Variable& variable : variables) {
            uint8_t* before = variable.before.data();
            const size_t size = variable.before.size();
            if (!std::memcmp(before, variable.now, size)) continue;
            uint32_t changed = 0;
            for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
                uint64_t old = 0, fresh = 0;
                std::memcpy(&old, before + at, std::min(sizeof old, size - at));
                std::memcpy(&fresh, variable.now + at, std::min(sizeof fresh, size - at));
                changed += __builtin_popcountll(old ^ fresh);
            }
            std::memcpy(before, variable.now, size);
            variable.toggles += changed;
            total += changed;
        }
        trace.push_back(total);
    }
};

#if VM_TRACE
// Keeps the first failure for the caller. Verilator itself would hang or abort on one.
struct WaveformFile : VerilatedVcdFile {
    int error = 0;

    bool open(const std::string& name) override {
        const bool opened = VerilatedVcdFile::open(name);
        if (!opened) error = errno;
        return opened;
    }

    ssize_t write(const char* bytes, ssize_t length) override {
        if (error) return length;
        const ssize_t written = VerilatedVcdFile::write(bytes, length);
        if (written >= 0 || errno == EAGAIN || errno == EINTR) return written;
        error = errno;
        return length;
    }
};
#endif

// A stored bit that is inverted once `cycle` cycles have passed since reset.
struct Flip {
    uint8_t* byte;
    uint8_t mask;
    uint64_t cycle;
};

// All that decides how a simulation goes on, but for the words in its memory.
struct Checkpoint {
    std::vector<uint8_t> design;
    Memory memory;
    uint64_t cycle;
};

struct Simulation {
    VerilatedContext context;
    Vdesign design;
    Memory memory;
    Watch watch;
    std::vector<Flip> flips;
    uint64_t cycle = 0;
#if VM_TRACE
    WaveformFile file;
    VerilatedVcdC waveform{&file};
    uint64_t halfPeriod = 0, time = 0;  // picoseconds
#endif

    explicit Simulation(const Memory& memory) : design(singleThreaded(context)), memory(memory) {
        design.s_axi_wstrb = 0xf;
        design.s_axi_bready = design.s_axi_rready = 1;
        design.aresetn = 0;
        for (int i = 0; i < RESET_CYCLES; i++) clock();
        design.aresetn = 1;
    }

    // Verilator would otherwise start a pool of idle threads, which a forked child cannot join.
    static VerilatedContext* singleThreaded(VerilatedContext& context) {
        context.threads(1);
#if VM_TRACE
        context.traceEverOn(true);
#endif
        return &context;
    }

    void edge(bool level) {
        design.aclk = level;
        design.eval();
#if VM_TRACE
        if (waveform.isOpen() && !file.error) waveform.dump(time += halfPeriod);
#endif
    }

    void clock() {
        edge(0);
        edge(1);
    }

    void step() {
        memory.serve(design, cycle++);
        clock();
        flipWhatIsDue();
        if (watch.running) watch.count();
    }

    void flipWhatIsDue() {
        for (auto flip = flips.begin(); flip != flips.end();) {
            if (flip->cycle > cycle) {
                ++flip;
                continue;
            }
            *flip->byte ^= flip->mask;
            Vdesign___024root___eval_settle(design.rootp);
            flip = flips.erase(flip);
        }
    }

    // The design is flattened, so its root holds every register and memory.
    uint8_t* state() { return reinterpret_cast<uint8_t*>(design.rootp); }
};

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

void* sim_open(uint32_t* memory, uint32_t base, uint32_t size, uint32_t latency) {
    return new Simulation(Memory(memory, base, size, latency));
}

#if VM_TRACE
void sim_record(void* handle, const char* path, uint32_t halfPeriod) {
    auto& sim = *static_cast<Simulation*>(handle);
    sim.halfPeriod = halfPeriod;
    sim.design.trace(&sim.waveform, 99);
    sim.waveform.open(path);
}

// Returns the errno of the first failure to write the waveform, or 0.
int sim_flush(void* handle) {
    auto& sim = *static_cast<Simulation*>(handle);
    sim.waveform.flush();
    return sim.file.error;
}
#endif

void sim_close(void* handle) {
    auto* sim = static_cast<Simulation*>(handle);
    Verilated::threadContextp(&sim->context);  // else it may point to one that has been closed
    delete sim;
}

// sim_read and sim_write return the number of accesses answered. They give up when `patience`
// cycles pass without an answer.
uint32_t sim_read(void* handle, uint32_t offset, uint32_t* words, uint32_t count,
                  uint32_t patience) {
    auto& sim = *static_cast<Simulation*>(handle);
    Vdesign& design = sim.design;
    uint32_t asked = 0, answered = 0;
    for (uint32_t waited = 0; answered < count && waited < patience; waited++) {
        design.s_axi_arvalid = asked < count;
        design.s_axi_araddr = asked < count ? offset + 4 * asked : 0;
        asked += design.s_axi_arvalid && design.s_axi_arready;
        if (design.s_axi_rvalid) {
            words[answered++] = design.s_axi_rdata;
            waited = 0;
        }
        sim.step();
    }
    design.s_axi_arvalid = 0;
    return answered;
}

uint32_t sim_write(void* handle, uint32_t offset, const uint32_t* words, uint32_t count,
                   uint32_t patience) {
    auto& sim = *static_cast<Simulation*>(handle);
    Vdesign& design = sim.design;
    uint32_t addressed = 0, sent = 0, answered = 0;
    for (uint32_t waited = 0; answered < count && waited < patience; waited++) {
        design.s_axi_awvalid = addressed < count;
        design.s_axi_awaddr = addressed < count ? offset + 4 * addressed : 0;
        design.s_axi_wvalid = sent < count;
        design.s_axi_wdata = sent < count ? words[sent] : 0;
        addressed += design.s_axi_awvalid && design.s_axi_awready;
        sent += design.s_axi_wvalid && design.s_axi_wready;
        if (design.s_axi_bvalid) {
            answered++;
            waited = 0;
        }
        sim.step();
    }
    design.s_axi_awvalid = design.s_axi_wvalid = 0;
    return answered;
}

uint32_t sim_run(void* handle, uint32_t cycles) {
    auto& sim = *static_cast<Simulation*>(handle);
    uint32_t passed = 0;
    for (; passed < cycles && !sim.design.irq; passed++) sim.step();
    return passed;
}

bool sim_irq(void* handle) { return static_cast<Simulation*>(handle)->design.irq; }

uint64_t sim_cycle(void* handle) { return static_cast<Simulation*>(handle)->cycle; }

void sim_set_memory_mode(void* handle, uint32_t mode) {
    static_cast<Simulation*>(handle)->memory.mode = static_cast<MemoryMode>(mode);
}

// Returns the number of variables watched.
uint32_t sim_watch_start(void* handle) {
    auto& sim = *static_cast<Simulation*>(handle);
    sim.watch.start(sim.context);
    return sim.watch.variables.size();
}

// Returns the number of cycles watched.
uint64_t sim_watch_stop(void* handle) {
    Watch& watch = static_cast<Simulation*>(handle)->watch;
    watch.running = false;
    return watch.trace.size();
}

const void* sim_watch_trace(void* handle) {
    return static_cast<Simulation*>(handle)->watch.trace.data();
}

const char* sim_watch_name(void* handle, uint32_t index) {
    return static_cast<Simulation*>(handle)->watch.variables[index].name.c_str();
}

uint64_t sim_watch_toggles(void* handle, uint32_t index) {
    return static_cast<Simulation*>(handle)->watch.variables[index].toggles;
}

// `layout` gets the bits of an entry, the bytes that hold them, and the number of entries.
const void* sim_watch_storage(void* handle, uint32_t index, uint32_t* layout) {
    const Watch::Variable& variable = static_cast<Simulation*>(handle)->watch.variables[index];
    layout[0] = variable.width;
    layout[1] = variable.entryBytes;
    layout[2] = variable.before.size() / variable.entryBytes;
    return variable.now;
}

// Returns false if this version of Verilator cannot flip a bit.
bool sim_flip(void* handle, uint8_t* entry, uint32_t bit, uint64_t after) {
    if (!Vdesign___024root___eval_settle) return false;
    auto& sim = *static_cast<Simulation*>(handle);
    sim.flips.push_back({entry + bit / 8, uint8_t(1 << bit % 8), sim.cycle + after});
    sim.flipWhatIsDue();
    return true;
}

const void* sim_state(void* handle) { return static_cast<Simulation*>(handle)->state(); }

uint64_t sim_state_size(void*) { return sizeof(Vdesign___024root); }

void* sim_save(void* handle) {
    auto& sim = *static_cast<Simulation*>(handle);
    uint8_t* state = sim.state();
    return new Checkpoint{{state, state + sizeof(Vdesign___024root)}, sim.memory, sim.cycle};
}

// The root points into its own simulation, so no other can take its checkpoints.
void sim_restore(void* handle, const Checkpoint* saved) {
    auto& sim = *static_cast<Simulation*>(handle);
    std::copy(saved->design.begin(), saved->design.end(), sim.state());
    sim.memory = saved->memory;
    sim.cycle = saved->cycle;
    sim.flips.clear();
}

bool sim_is_at(void* handle, const Checkpoint* saved) {
    auto& sim = *static_cast<Simulation*>(handle);
    return sim.flips.empty() && sim.cycle == saved->cycle && sim.memory == saved->memory &&
           !std::memcmp(sim.state(), saved->design.data(), saved->design.size());
}

void sim_forget(Checkpoint* saved) { delete saved; }
}
#pragma GCC visibility pop
