// A plugin for qemu-arm. It counts the guest's instructions and system calls, and passes the
// guest's writes to the coprocessor on to a core outside, which so costs the guest nothing.
//
// Arguments, in this order:
//   marks=PATH    Each getppid in the guest adds a line: the instructions since the last one, the
//                 words written to the core, the words read, then NUMBER:COUNT for system calls.
//   window=PATH   The file that the guest maps in place of the core's registers.
//   core=FD       A socket. Each write goes out as two words, its offset and its value.
//   control=BYTES After a write below this offset, the guest waits for a byte in reply.
//                 Once a run of other writes has ended, it does so for a write to offset 0.
#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

// Debian ships no qemu-plugin.h.
typedef uint64_t u64;
typedef void *handle;
void qemu_plugin_register_vcpu_tb_trans_cb(u64, void (*)(u64, handle));
void qemu_plugin_register_vcpu_tb_exec_cb(handle, void (*)(unsigned, void *), int, void *);
void qemu_plugin_register_vcpu_mem_cb(handle, void (*)(unsigned, uint32_t, u64, void *), int, int,
                                      void *);
void qemu_plugin_register_vcpu_syscall_cb(u64, void (*)(u64, unsigned, int64_t, u64, u64, u64, u64,
                                                        u64, u64, u64, u64));
void qemu_plugin_register_vcpu_syscall_ret_cb(u64, void (*)(u64, unsigned, int64_t, int64_t));
size_t qemu_plugin_tb_n_insns(handle);
handle qemu_plugin_tb_get_insn(handle, size_t);
unsigned qemu_plugin_mem_size_shift(uint32_t);
bool qemu_plugin_mem_is_store(uint32_t);
enum { NO_REGISTERS = 0, READS_AND_WRITES = 3 };
int qemu_plugin_version = PLUGIN_VERSION;

enum { GETPPID = 64, MMAP2 = 192, SYSTEM_CALLS = 512, THREADS = 1024, QUIET_BLOCKS = 50 };
static const u64 UNMAPPED = 1ull << 40;

static u64 instructions[THREADS], system_calls[SYSTEM_CALLS], written, fetched;
static u64 window_address = UNMAPPED, window_bytes, control_bytes;
static __thread bool mapping_window;
static __thread unsigned blocks_until_wait;
static const volatile uint32_t *window;
static FILE *marks, *core;

static void fail(const char *why) {
  fprintf(stderr, "%s\n", why);
  _exit(1);
}

static void send_write(uint32_t offset, uint32_t word) {
  uint32_t write[] = {offset, word};
  fwrite(write, sizeof write, 1, core);
  char reply;
  if (offset < control_bytes && (fflush(core) || read(fileno(core), &reply, 1) != 1))
    fail("the core outside the guest has stopped");
  blocks_until_wait = offset < control_bytes ? 0 : QUIET_BLOCKS;
}

static void executed(unsigned thread, void *count) {
  instructions[thread % THREADS] += (uintptr_t)count;
  // The guest may go on to read the CRC of what it has written.
  if (blocks_until_wait && !--blocks_until_wait) send_write(0, 0);
}

static void accessed(unsigned thread, uint32_t access, u64 address, void *unused) {
  u64 offset = address - window_address;
  if (offset >= window_bytes) return;
  if (offset % 4 || qemu_plugin_mem_size_shift(access) != 2)
    fail("the guest accessed the core other than by an aligned word, which is unsafe on a board");
  if (!qemu_plugin_mem_is_store(access)) {
    fetched++;
    return;
  }
  written++;
  send_write(offset, window[offset / 4]);
}

static void translated(u64 id, handle block) {
  size_t count = qemu_plugin_tb_n_insns(block);
  qemu_plugin_register_vcpu_tb_exec_cb(block, executed, NO_REGISTERS, (void *)count);
  for (size_t index = 0; index < count; index++)
    qemu_plugin_register_vcpu_mem_cb(qemu_plugin_tb_get_insn(block, index), accessed, NO_REGISTERS,
                                     READS_AND_WRITES, NULL);
}

static void mark(void) {
  unsigned long long total = 0;
  for (int thread = 0; thread < THREADS; thread++) total += instructions[thread];
  fprintf(marks, "%llu %u %u", total, (unsigned)written, (unsigned)fetched);
  for (int number = 0; number < SYSTEM_CALLS; number++)
    if (system_calls[number]) fprintf(marks, " %d:%u", number, (unsigned)system_calls[number]);
  fputc('\n', marks);
  fflush(marks);
  memset(instructions, 0, sizeof instructions);
  memset(system_calls, 0, sizeof system_calls);
  written = fetched = 0;
}

static void called(u64 id, unsigned thread, int64_t number, u64 address, u64 length, u64 protection,
                   u64 flags, u64 a5, u64 a6, u64 a7, u64 a8) {
  mapping_window = number == MMAP2 && length == window_bytes && flags & MAP_SHARED;
  if (number == GETPPID)
    mark();
  else
    __atomic_fetch_add(&system_calls[number % SYSTEM_CALLS], 1, __ATOMIC_RELAXED);
}

static void returned(u64 id, unsigned thread, int64_t number, int64_t result) {
  if (mapping_window) window_address = (uint32_t)result;
}

int qemu_plugin_install(u64 id, const void *info, int count, char **arguments) {
  if (count != 4) return -1;
  const char *values[4];
  for (int index = 0; index < count; index++) values[index] = strchr(arguments[index], '=') + 1;
  marks = fopen(values[0], "w");
  int file = open(values[1], O_RDONLY);
  window_bytes = lseek(file, 0, SEEK_END);
  window = mmap(NULL, window_bytes, PROT_READ, MAP_SHARED, file, 0);
  core = fdopen(atoi(values[2]), "w");
  control_bytes = atoi(values[3]);
  if (!marks || window == MAP_FAILED || !core) return -1;
  qemu_plugin_register_vcpu_tb_trans_cb(id, translated);
  qemu_plugin_register_vcpu_syscall_cb(id, called);
  qemu_plugin_register_vcpu_syscall_ret_cb(id, returned);
  return 0;
}
