// Preloaded, it makes a process see a CPU without VNNI and bfloat16, and with NO_AVX512 defined
// also without AVX-512. Linux then traps each `cpuid`, and the handler edits its answer.

#define _GNU_SOURCE

#include <asm/prctl.h>
#include <cpuid.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

static long allowCpuid(int isAllowed) { return syscall(SYS_arch_prctl, ARCH_SET_CPUID, isAllowed); }

static void answer(int number, siginfo_t *information, void *context) {
  (void)information;
  greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
  const char *instruction = NULL;
  memcpy((void *)&instruction, &registers[REG_RIP], sizeof instruction);
  if (memcmp(instruction, "\x0F\xA2", 2) != 0) {
    signal(number, SIG_DFL);
    return;
  }
  unsigned leaf = registers[REG_RAX], subleaf = registers[REG_RCX], a = 0, b = 0, c = 0, d = 0;
  allowCpuid(1);
  __cpuid_count(leaf, subleaf, a, b, c, d);
  allowCpuid(0);
  if (leaf == 7 && subleaf == 0) {
    c &= ~(bit_AVX512VNNI | bit_AVX512VBMI | bit_AVX512VBMI2 | bit_AVX512BITALG);
    d &= ~(bit_AMXBF16 | bit_AMXTILE | bit_AMXINT8 | bit_AVX512FP16);
#ifdef NO_AVX512
    b &= ~(bit_AVX512F | bit_AVX512DQ | bit_AVX512CD | bit_AVX512BW | bit_AVX512VL);
#endif
  } else if (leaf == 7) {
    a = d = 0;
  }
  registers[REG_RAX] = a;
  registers[REG_RBX] = b;
  registers[REG_RCX] = c;
  registers[REG_RDX] = d;
  registers[REG_RIP] += 2;
}

__attribute__((constructor)) static void start(void) {
  struct sigaction action = {.sa_sigaction = answer, .sa_flags = SA_SIGINFO};
  if (sigaction(SIGSEGV, &action, NULL) != 0 || allowCpuid(0) != 0) {
    perror("this machine cannot pass for an older CPU");
    _Exit(1);
  }
}
