/* The core's Verilog under Verilator, as the bus that the driver takes. */
#ifndef SIMULATION_H
#define SIMULATION_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

void *simulation_start(void);
uint32_t simulation_read(void *simulation, uint32_t offset);
void simulation_write(void *simulation, uint32_t offset, uint32_t word);
void simulation_end(void *simulation);

#ifdef __cplusplus
}
#endif

#endif
