// An AXI4-Lite master for the Verilated core. Single jobs leave the core's own master unused.
#include "simulation.h"

#include "Vcore.h"
#include "verilated.h"

namespace {

constexpr int RESET_CYCLES = 16;

struct Simulation {
    VerilatedContext context;
    Vcore core{singleThreaded(context)};

    static VerilatedContext* singleThreaded(VerilatedContext& context) {
        context.threads(1);
        return &context;
    }

    // The core's outputs are then those that the next edge sees.
    void settle() {
        core.aclk = 0;
        core.eval();
    }

    void edge() {
        core.aclk = 1;
        core.eval();
    }
};

}  // namespace

void* simulation_start() {
    auto* simulation = new Simulation;
    Vcore& core = simulation->core;
    core.s_axi_wstrb = 0xF;
    core.s_axi_bready = core.s_axi_rready = 1;
    core.aresetn = 0;
    for (int cycle = 0; cycle < RESET_CYCLES; cycle++) {
        simulation->settle();
        simulation->edge();
    }
    core.aresetn = 1;
    return simulation;
}

uint32_t simulation_read(void* context, uint32_t offset) {
    auto* simulation = static_cast<Simulation*>(context);
    Vcore& core = simulation->core;
    core.s_axi_araddr = offset;
    core.s_axi_arvalid = 1;
    for (;;) {
        simulation->settle();
        const bool taken = core.s_axi_arready, answered = core.s_axi_rvalid;
        const uint32_t word = core.s_axi_rdata;
        simulation->edge();
        if (taken) core.s_axi_arvalid = 0;
        if (answered) return word;
    }
}

void simulation_write(void* context, uint32_t offset, uint32_t word) {
    auto* simulation = static_cast<Simulation*>(context);
    Vcore& core = simulation->core;
    core.s_axi_awaddr = offset;
    core.s_axi_wdata = word;
    core.s_axi_awvalid = core.s_axi_wvalid = 1;
    for (bool answered = false; !answered;) {
        simulation->settle();
        const bool address_taken = core.s_axi_awready, word_taken = core.s_axi_wready;
        answered = core.s_axi_bvalid;
        simulation->edge();
        if (address_taken) core.s_axi_awvalid = 0;
        if (word_taken) core.s_axi_wvalid = 0;
    }
}

void simulation_end(void* context) {
    auto* simulation = static_cast<Simulation*>(context);
    simulation->core.final();
    delete simulation;
}
