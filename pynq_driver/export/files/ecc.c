/* The driver. No branch and no address depends on a key or a nonce that is used. */
#include "ecc.h"

#include "ecc_programs.h"
#include "ecc_registers.h"

#define FAILURES (ECC_STATUS_REFUSED | ECC_STATUS_MEMORY_ERROR | ECC_STATUS_CORRUPT)
#define RESET_ATTEMPTS 3
#define MOST_NONCES 128 /* Each is in range with a chance of at least a half. */
#define MOST_WORDS ECC_MOST_VALUE_WORDS

/* The bus sets the speed, so these are compiled for size and never copied into their callers. */
#ifdef __GNUC__
#define COMPACT static __attribute__((cold, noinline))
#else
#define COMPACT static
#endif

/* ---- Numbers, as words from the lowest ---- */

/* Through a volatile pointer, so that the compiler keeps it. */
COMPACT void wipe(volatile uint32_t *words, uint32_t count)
{
    while (count--)
        *words++ = 0;
}

COMPACT void from_bytes(uint32_t *number, uint32_t words, const uint8_t *bytes, uint32_t count)
{
    wipe(number, words);
    while (count--)
        number[count / 4] |= (uint32_t)*bytes++ << count % 4 * 8;
}

COMPACT void to_bytes(uint8_t *bytes, uint32_t count, const uint32_t *number)
{
    while (count--)
        *bytes++ = (uint8_t)(number[count / 4] >> count % 4 * 8);
}

COMPACT int is_below(const uint32_t *number, const uint32_t *limit, uint32_t words)
{
    uint32_t borrow = 0;
    while (words--)
        borrow = (uint32_t)(((uint64_t)*number++ - *limit++ - borrow) >> 63);
    return (int)borrow;
}

/* Whether it lies from 1 to limit - 1. */
COMPACT int is_scalar(const uint32_t *number, const uint32_t *limit, uint32_t words)
{
    uint32_t any = 0, at;
    for (at = 0; at < words; at++)
        any |= number[at];
    return (any != 0) & is_below(number, limit, words);
}

/* Takes as many of the leftmost bits as the order has (FIPS 186-5, section 6.4.1). */
COMPACT void from_leftmost(uint32_t *number, const struct ecc_curve *curve, const uint8_t *bytes,
                          size_t count)
{
    uint32_t at, excess = 0;
    if (count >= curve->order_bytes) {
        count = curve->order_bytes;
        excess = -curve->order_bits % 8;
    }
    from_bytes(number, curve->words, bytes, (uint32_t)count);
    for (at = 0; excess && at < curve->words; at++) {
        const uint32_t above = at + 1 < curve->words ? number[at + 1] : 0;
        number[at] = number[at] >> excess | above << (32 - excess);
    }
}

/* ---- SHA-256 (FIPS 180-4) ---- */

static uint32_t rotated(uint32_t word, int bits)
{
    return word >> bits | word << (32 - bits);
}

static void compress(uint32_t *state, uint32_t *block)
{
    uint32_t v[8], round, at;
    for (at = 0; at < 8; at++)
        v[at] = state[at];
    for (round = 0; round < 64; round++) {
        const uint32_t a = v[0], e = v[4], word = block[round % 16];
        const uint32_t early = block[(round + 1) % 16], late = block[(round + 14) % 16];
        const uint32_t sum = v[7] + (rotated(e, 6) ^ rotated(e, 11) ^ rotated(e, 25)) +
                             ((e & v[5]) ^ (~e & v[6])) + ecc_sha256_rounds[round] + word;
        const uint32_t majority = (a & v[1]) ^ (a & v[2]) ^ (v[1] & v[2]);
        for (at = 7; at; at--)
            v[at] = v[at - 1];
        v[4] += sum;
        v[0] = sum + (rotated(a, 2) ^ rotated(a, 13) ^ rotated(a, 22)) + majority;
        block[round % 16] = word + block[(round + 9) % 16] +
                            (rotated(early, 7) ^ rotated(early, 18) ^ early >> 3) +
                            (rotated(late, 17) ^ rotated(late, 19) ^ late >> 10);
    }
    for (at = 0; at < 8; at++)
        state[at] += v[at];
    wipe(v, 8);
    wipe(block, 16);
}

void ecc_sha256(const void *message, size_t bytes, uint8_t *digest)
{
    uint32_t state[8], block[16];
    size_t at;
    for (at = 0; at < 8; at++)
        state[at] = ecc_sha256_start[at];
    wipe(block, 16);
    for (at = 0; at <= bytes; at++) {
        const uint32_t byte = at < bytes ? ((const uint8_t *)message)[at] : 0x80;
        block[at / 4 % 16] |= byte << (24 - at % 4 * 8);
        if (at % 64 == 63 || (at == bytes && at % 64 >= 56)) /* The length needs eight bytes. */
            compress(state, block);
    }
    block[14] = (uint32_t)(bytes >> 29);
    block[15] = (uint32_t)bytes << 3;
    compress(state, block);
    for (at = 0; at < 8; at++)
        to_bytes(digest + 4 * at, 4, state + at);
    wipe(state, 8);
}

/* ---- The core ---- */

COMPACT uint32_t get(struct ecc_device *device, uint32_t offset)
{
    return device->bus.read(device->bus.context, offset);
}

COMPACT void put(struct ecc_device *device, uint32_t offset, uint32_t word)
{
    device->bus.write(device->bus.context, offset, word);
}

/* Carries zlib's CRC-32 on over a word's four bytes. */
COMPACT uint32_t crc_with(uint32_t crc, uint32_t word)
{
    int bit;
    crc = ~crc ^ word;
    for (bit = 0; bit < 32; bit++)
        crc = crc >> 1 ^ (0xEDB88320u & -(crc & 1));
    return ~crc;
}

/* Each read takes at least a cycle, so `polls` of them outlast as many cycles. */
COMPACT enum ecc_result run_command(struct ecc_device *device, uint32_t command, uint32_t polls)
{
    uint32_t status;
    put(device, ECC_REGISTER_COMMAND, command);
    while ((status = get(device, ECC_REGISTER_STATUS)) & ECC_STATUS_BUSY)
        if (!polls--)
            return ECC_TIMED_OUT;
    return (status & (ECC_STATUS_DONE | FAILURES)) == ECC_STATUS_DONE ? ECC_OK : ECC_FAULT;
}

/* Stops and wipes the core, and gives `result` if it then works. Nothing counts as loaded. */
COMPACT enum ecc_result after_reset(struct ecc_device *device, enum ecc_result result)
{
    uint32_t attempt, offset;
    device->loaded = NULL;
    for (attempt = 0; attempt < RESET_ATTEMPTS; attempt++) {
        if (run_command(device, ECC_COMMAND_RESET, ECC_RESET_TIME_OUT) == ECC_OK)
            return result;
        /* A flipped setting is reported until it is written again. */
        for (offset = ECC_REGISTER_SOURCE; offset <= ECC_REGISTER_SHAPE; offset += 4)
            put(device, offset, 0);
        put(device, ECC_REGISTER_COMMAND, ECC_COMMAND_RECOVER);
    }
    return ECC_STUCK;
}

enum ecc_result ecc_open(struct ecc_device *device, const struct ecc_bus *bus)
{
    static const uint32_t identity[] = ECC_IDENTITY;
    uint32_t at;
    device->bus = *bus;
    device->faults = 0;
    device->is_open = 0;
    for (at = 0; at < sizeof identity / sizeof *identity; at++)
        if (get(device, ECC_REGISTER_MAGIC + 4 * at) != identity[at])
            return ECC_WRONG_CORE;
    device->is_open = 1;
    return after_reset(device, ECC_OK);
}

/* The programs of one curve share its moduli and its generator's table. */
COMPACT int is_loaded(const struct ecc_program *loaded, const struct ecc_piece *piece)
{
    uint32_t at;
    for (at = 0; loaded && at < loaded->piece_count; at++)
        if (loaded->pieces[at].words == piece->words && loaded->pieces[at].offset == piece->offset)
            return 1;
    return 0;
}

/* Says whether all of the program arrived. */
COMPACT int load(struct ecc_device *device, const struct ecc_program *program)
{
    const struct ecc_piece *piece = program->pieces;
    uint32_t crc = 0, at;
    put(device, ECC_REGISTER_COMMAND, ECC_COMMAND_CLEAR);
    for (; piece < program->pieces + program->piece_count; piece++) {
        if (is_loaded(device->loaded, piece))
            continue;
        for (at = 0; at < piece->count; at++) {
            put(device, piece->offset + 4 * at, piece->words[at]);
            crc = crc_with(crc, piece->words[at] ^ (piece->offset / 4 + at));
        }
    }
    device->loaded = program;
    crc ^= get(device, ECC_REGISTER_CRC);
    for (at = 0; at < 2; at++) {
        put(device, ECC_REGISTER_PROGRAM + 4 * at, program->settings[at]);
        crc |= get(device, ECC_REGISTER_PROGRAM + 4 * at) ^ program->settings[at];
    }
    return crc == 0;
}

COMPACT enum ecc_result run_once(struct ecc_device *device, const struct ecc_program *program,
                                const uint32_t *job, uint32_t *outputs)
{
    uint32_t crc = 0, at;
    enum ecc_result result;
    if (device->loaded != program && !load(device, program))
        return ECC_FAULT;
    put(device, ECC_REGISTER_COMMAND, ECC_COMMAND_CLEAR);
    for (at = 0; at < program->job_words; at++) {
        put(device, ECC_WINDOW_JOBS + 4 * at, job[at]);
        crc = crc_with(crc, job[at]);
    }
    put(device, ECC_REGISTER_JOBS_CRC, crc);
    result = run_command(device, ECC_COMMAND_RUN | 1 << ECC_COMMAND_JOBS_SHIFT, program->time_out);
    if (result != ECC_OK)
        return result;

    crc = crc_with(0, device->faults = get(device, ECC_WINDOW_RESULTS));
    for (at = 0; at < program->output_words; at++)
        crc = crc_with(crc, outputs[at] = get(device, ECC_WINDOW_RESULTS + 4 + 4 * at));
    if (crc != get(device, ECC_REGISTER_CRC) ||
        (program->cycles && program->cycles != get(device, ECC_REGISTER_PROGRAM_CYCLES)) ||
        (device->faults & program->corrupt && !(device->faults & program->bad_input)))
        return ECC_FAULT;
    /* After a secret run, the core holds this write until it has wiped its windows too. */
    put(device, ECC_REGISTER_SHAPE, program->settings[1]);
    return device->faults ? ECC_REFUSED : ECC_OK;
}

enum ecc_result ecc_run(struct ecc_device *device, const struct ecc_program *program,
                        const uint32_t *job, uint32_t *outputs)
{
    enum ecc_result result;
    if (!device->is_open || !program)
        return ECC_BAD_ARGUMENT;
    result = run_once(device, program, job, outputs);
    if (result == ECC_REFUSED) { /* A fault can cause a refusal, so a second run must agree. */
        const uint32_t faults = device->faults;
        if (run_once(device, program, job, outputs) == ECC_REFUSED && device->faults == faults)
            return ECC_REFUSED;
        result = ECC_FAULT;
    }
    if (result == ECC_OK)
        return ECC_OK;
    wipe(outputs, program->output_words);
    return after_reset(device, result);
}

/* ---- The schemes. A job on a key starts with a random word for its masks, and the key. ---- */

COMPACT int drew(struct ecc_device *device, uint32_t *words, uint32_t count)
{
    const struct ecc_bus *bus = &device->bus;
    return bus->random && !bus->random(bus->context, (uint8_t *)words, 4 * count);
}

/* Fills the job's third value, which holds fresh randomness, with a nonce. It is drawn by
 * rejection from hashes of the whole job, so should the randomness repeat, it recurs only for the
 * same key and digest. The word after the job counts the hashes. */
COMPACT int made_nonce(const struct ecc_curve *curve, uint32_t *job)
{
    const uint32_t words = curve->words;
    uint32_t stream[MOST_WORDS + 7], attempt, at;
    int found = 0;
    job[4 * words] = curve->order[0];
    for (attempt = 0; !found && attempt < MOST_NONCES; attempt++) {
        for (at = 0; at < words; at += 8, job[4 * words]++)
            ecc_sha256(job, 16 * words + 4, (uint8_t *)(stream + at));
        from_leftmost(job + 2 * words, curve, (uint8_t *)stream, curve->order_bytes);
        found = is_scalar(job + 2 * words, curve->order, words);
    }
    wipe(stream, MOST_WORDS + 7);
    return found;
}

/* Runs a job whose values after the key are in place, writes its outputs, and wipes it. */
COMPACT enum ecc_result run_on_key(struct ecc_device *device, const struct ecc_curve *curve,
                                  const struct ecc_program *program, const uint8_t *key,
                                  uint32_t *job, uint8_t *out)
{
    const int signs = program == curve->sign;
    const uint32_t words = curve->words, size = signs ? curve->order_bytes : curve->field_bytes;
    uint32_t outputs[2 * MOST_WORDS], at;
    enum ecc_result result = ECC_NO_RANDOMNESS;

    from_bytes(job + words, words, key, curve->order_bytes);
    if (!device->is_open || !program) {
        result = ECC_BAD_ARGUMENT;
    } else if (!is_scalar(job + words, signs ? curve->key_limit : curve->order, words)) {
        result = ECC_BAD_KEY;
    } else if (drew(device, outputs, words) && (!signs || drew(device, job + 2 * words, words))) {
        from_bytes(job, words, (uint8_t *)outputs, curve->order_bytes);
        job[0] |= 1; /* A mask of zero would fail the job. */
        if (!signs || made_nonce(curve, job))
            result = ecc_run(device, program, job, outputs);
    }
    if (result == ECC_REFUSED)
        result = device->faults & ECC_FAULT_BAD_POINT ? ECC_BAD_KEY : ECC_FAULT;
    for (at = 0; result == ECC_OK && at < program->output_words; at += words)
        if (!is_below(outputs + at, signs ? curve->order : curve->prime, words))
            result = ECC_FAULT;
    for (at = 0; result == ECC_OK && at < program->output_words; at += words, out += size)
        to_bytes(out, size, outputs + at);
    wipe(job, 4 * words + 1);
    wipe(outputs, 2 * MOST_WORDS);
    return result == ECC_FAULT ? after_reset(device, result) : result;
}

COMPACT void from_pair(uint32_t *numbers, uint32_t words, const uint8_t *bytes, uint32_t size)
{
    from_bytes(numbers, words, bytes, size);
    from_bytes(numbers + words, words, bytes + size, size);
}

enum ecc_result ecc_public_key(struct ecc_device *device, const struct ecc_curve *curve,
                               const uint8_t *key, uint8_t *point)
{
    uint32_t job[4 * MOST_WORDS + 1];
    return run_on_key(device, curve, curve->public_key, key, job, point);
}

enum ecc_result ecc_sign(struct ecc_device *device, const struct ecc_curve *curve,
                         const uint8_t *key, const uint8_t *digest, size_t digest_bytes,
                         uint8_t *signature)
{
    uint32_t job[4 * MOST_WORDS + 1];
    if (!digest_bytes || digest_bytes > curve->most_digest_bytes)
        return ECC_BAD_ARGUMENT;
    from_leftmost(job + 3 * curve->words, curve, digest, digest_bytes);
    return run_on_key(device, curve, curve->sign, key, job, signature);
}

enum ecc_result ecc_exchange(struct ecc_device *device, const struct ecc_curve *curve,
                             const uint8_t *key, const uint8_t *peer, uint8_t *secret)
{
    uint32_t job[4 * MOST_WORDS + 1];
    from_pair(job + 2 * curve->words, curve->words, peer, curve->field_bytes);
    return run_on_key(device, curve, curve->exchange, key, job, secret);
}

enum ecc_result ecc_verify(struct ecc_device *device, const struct ecc_curve *curve,
                           const uint8_t *point, const uint8_t *digest, size_t digest_bytes,
                           const uint8_t *signature)
{
    const uint32_t words = curve->words;
    uint32_t job[5 * MOST_WORDS], found[MOST_WORDS], *const r = job + 2 * words;
    enum ecc_result result;
    if (!digest_bytes || digest_bytes > curve->most_digest_bytes)
        return ECC_BAD_ARGUMENT;
    from_pair(job, words, point, curve->field_bytes);
    from_pair(r, words, signature, curve->order_bytes);
    from_leftmost(job + 4 * words, curve, digest, digest_bytes);

    result = ecc_run(device, curve->verify, job, found);
    if (result == ECC_REFUSED && device->faults & ECC_FAULT_BAD_POINT)
        return ECC_BAD_KEY;
    if (result == ECC_REFUSED && device->faults == ECC_FAULT_BAD_SIGNATURE)
        return ECC_BAD_SIGNATURE;
    if (result != ECC_OK && result != ECC_REFUSED)
        return result;
    /* The core gives the r that it found, so that acceptance does not hang on the fault bits. */
    if (!is_scalar(found, curve->order, words) || is_below(found, r, words) ||
        is_below(r, found, words))
        return after_reset(device, ECC_FAULT);
    return result;
}
