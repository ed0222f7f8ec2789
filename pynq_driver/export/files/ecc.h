/* A driver for the pynq-ecc coprocessor, in C99, with no heap and no operating system.
 *
 * Keys, coordinates and signatures are big-endian bytes. A device serves one caller at a time.
 */
#ifndef ECC_H
#define ECC_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* After any result but ECC_OK, a function's output holds nothing that the core computed. */
enum ecc_result {
    ECC_OK = 0,
    ECC_BAD_SIGNATURE, /* The signature is not valid. */
    ECC_BAD_KEY,       /* A private key is out of range, or a point is not on the curve. */
    ECC_BAD_ARGUMENT,  /* A digest is empty or too long, the device is not open, or the
                          curve lacks this program. */
    ECC_REFUSED,       /* The program raised the fault bits in `faults`, twice in a row. */
    ECC_NO_RANDOMNESS, /* The function `random` is missing, or it failed. */
    ECC_WRONG_CORE,    /* No core answers, or not the build that these files were exported for. */
    ECC_FAULT,         /* A check failed. The core has been reset, so the call may be repeated. */
    ECC_TIMED_OUT,     /* The core stayed busy. It has been reset, as after a fault. */
    ECC_STUCK          /* The core fails even after a reset: load its bitstream again. */
};

/* What the user supplies. Offsets are in bytes from the start of the core's AXI4-Lite slave. */
struct ecc_bus {
    uint32_t (*read)(void *context, uint32_t offset);
    void (*write)(void *context, uint32_t offset, uint32_t word);
    /* Fills a buffer from a cryptographic generator, and returns 0. Verifying does not need it. */
    int (*random)(void *context, uint8_t *bytes, size_t count);
    void *context;
};

/* Words to write to consecutive addresses: a modulus's setup, part of a table, or instructions. */
struct ecc_piece {
    uint32_t offset, count;
    const uint32_t *words;
};

struct ecc_program {
    const struct ecc_piece *pieces;
    uint32_t piece_count;
    uint32_t settings[2];  /* For the registers PROGRAM and SHAPE. */
    uint32_t job_words;    /* Of all its inputs. Each has the same length, low word first. */
    uint32_t output_words; /* Of all its outputs. */
    uint32_t cycles;       /* What PROGRAM_CYCLES must read, or 0 if that depends on the inputs. */
    uint32_t time_out;     /* In cycles of the core. */
    uint32_t corrupt;      /* The fault bit of a failed check, if it has one. */
    uint32_t bad_input;    /* The fault bit beside which `corrupt` means nothing. */
};

struct ecc_curve {
    const char *name;
    uint32_t field_bytes; /* Of a coordinate, and of a shared secret. */
    uint32_t order_bytes; /* Of a private key, and of r and s each. */
    uint32_t order_bits;
    uint32_t most_digest_bytes;
    uint32_t words; /* Of each value in a job. */
    const uint32_t *prime, *order;
    const uint32_t *key_limit; /* A key that signs lies below this. */
    /* A core whose timing would show a key has only `verify`. */
    const struct ecc_program *public_key, *sign, *verify, *exchange;
};

struct ecc_device {
    struct ecc_bus bus;
    const struct ecc_program *loaded;
    uint32_t faults; /* The fault bits of the last job. */
    int is_open;
};

/* Checks the core's identity, and resets it. Call it again after the FPGA has been reloaded. */
enum ecc_result ecc_open(struct ecc_device *device, const struct ecc_bus *bus);

/* Writes the x and then the y of a private key's point. */
enum ecc_result ecc_public_key(struct ecc_device *device, const struct ecc_curve *curve,
                               const uint8_t *key, uint8_t *point);

/* Writes r and then s. The nonce is a hash of the key, the digest and fresh randomness. */
enum ecc_result ecc_sign(struct ecc_device *device, const struct ecc_curve *curve,
                         const uint8_t *key, const uint8_t *digest, size_t digest_bytes,
                         uint8_t *signature);

/* Only ECC_OK means that the signature is valid. */
enum ecc_result ecc_verify(struct ecc_device *device, const struct ecc_curve *curve,
                           const uint8_t *point, const uint8_t *digest, size_t digest_bytes,
                           const uint8_t *signature);

/* Writes the x of the key times the peer's point (ECDH). */
enum ecc_result ecc_exchange(struct ecc_device *device, const struct ecc_curve *curve,
                             const uint8_t *key, const uint8_t *peer, uint8_t *secret);

/* Runs one job of any program, and loads what the core lacks of it. The arrays may not overlap. */
enum ecc_result ecc_run(struct ecc_device *device, const struct ecc_program *program,
                        const uint32_t *job, uint32_t *outputs);

#define ECC_SHA256_BYTES 32

/* Hashes on the host. */
void ecc_sha256(const void *message, size_t bytes, uint8_t *digest);

#ifdef __cplusplus
}
#endif

#endif
