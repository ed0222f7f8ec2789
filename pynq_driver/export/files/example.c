/* The driver on the simulated core. On a board, only the three functions of the bus differ. */
#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "ecc.h"
#include "ecc_programs.h"
#include "simulation.h"

#define MOST_BYTES (4 * ECC_MOST_VALUE_WORDS)
#define MOST_DIGEST_BYTES 64

enum { DONE, INVALID, BAD_INPUT, FAULT };

static const char usage[] =
    "usage: example [--curve NAME] COMMAND, with numbers in hex\n"
    "  public KEY                           print x and y\n"
    "  sign KEY TEXT                        print r and s as one string, over SHA-256\n"
    "  verify X Y SIGNATURE TEXT            exit with 0 if it is valid, and else with 1\n"
    "  verify-digest X Y SIGNATURE DIGEST   the same for any digest\n"
    "  exchange KEY X Y                     print the shared secret\n"
    "Others on this computer can read a command line, so use only keys made for trying it out.\n";

static const char *const causes[] = {
    [ECC_BAD_SIGNATURE] = "the signature is not valid",
    [ECC_BAD_KEY] = "the key is out of range, or the point is not on the curve",
    [ECC_BAD_ARGUMENT] = "the digest has a wrong length, or this core takes no private keys",
    [ECC_REFUSED] = "the program refused its inputs",
    [ECC_NO_RANDOMNESS] = "/dev/urandom cannot be read",
    [ECC_WRONG_CORE] = "the core is not the one that the programs were exported for",
    [ECC_FAULT] = "a check failed, and the result was withheld",
    [ECC_TIMED_OUT] = "the core timed out",
    [ECC_STUCK] = "the core fails even after a reset",
};

static int system_random(void *context, uint8_t *bytes, size_t count)
{
    FILE *source = fopen("/dev/urandom", "rb");
    const int failed = !source || fread(bytes, 1, count, source) != count;
    (void)context;
    if (source)
        fclose(source);
    return failed;
}

static const char *digits_of(const char *hex)
{
    return hex[0] == '0' && tolower((unsigned char)hex[1]) == 'x' ? hex + 2 : hex;
}

static int is_hex(const char *text)
{
    const char *digits = digits_of(text);
    return *digits && !digits[strspn(digits, "0123456789abcdefABCDEF")];
}

/* Says whether the number fits in so many bytes. */
static int parsed(uint8_t *bytes, size_t count, const char *hex)
{
    const char *digits = digits_of(hex);
    size_t left = strlen(digits += strspn(digits, "0"));
    if (left > 2 * count)
        return 0;
    memset(bytes, 0, count);
    while (left--) {
        const int letter = tolower((unsigned char)*digits++);
        const int digit = isdigit(letter) ? letter - '0' : letter - 'a' + 10;
        bytes[count - 1 - left / 2] |= (uint8_t)(digit << left % 2 * 4);
    }
    return 1;
}

static int parsed_point(uint8_t *point, const struct ecc_curve *curve, char **xy)
{
    const size_t size = curve->field_bytes;
    return parsed(point, size, xy[0]) && parsed(point + size, size, xy[1]);
}

static void print_hex(const uint8_t *bytes, size_t count, char end)
{
    while (count--)
        printf("%02x", *bytes++);
    putchar(end);
}

static enum ecc_result public_key(struct ecc_device *device, const struct ecc_curve *curve,
                                  char **arguments)
{
    uint8_t key[MOST_BYTES], point[2 * MOST_BYTES];
    enum ecc_result result = ECC_BAD_KEY;
    if (parsed(key, curve->order_bytes, arguments[0]))
        result = ecc_public_key(device, curve, key, point);
    if (result == ECC_OK) {
        print_hex(point, curve->field_bytes, ' ');
        print_hex(point + curve->field_bytes, curve->field_bytes, '\n');
    }
    return result;
}

static enum ecc_result sign(struct ecc_device *device, const struct ecc_curve *curve,
                            char **arguments)
{
    uint8_t key[MOST_BYTES], digest[ECC_SHA256_BYTES], signature[2 * MOST_BYTES];
    enum ecc_result result = ECC_BAD_KEY;
    ecc_sha256(arguments[1], strlen(arguments[1]), digest);
    if (parsed(key, curve->order_bytes, arguments[0]))
        result = ecc_sign(device, curve, key, digest, sizeof digest, signature);
    if (result == ECC_OK)
        print_hex(signature, 2 * curve->order_bytes, '\n');
    return result;
}

static enum ecc_result check(struct ecc_device *device, const struct ecc_curve *curve,
                             char **arguments, const uint8_t *digest, size_t digest_bytes)
{
    uint8_t point[2 * MOST_BYTES], signature[2 * MOST_BYTES];
    enum ecc_result result = ECC_BAD_SIGNATURE;
    if (strlen(digits_of(arguments[2])) == 4 * curve->order_bytes &&
        parsed(signature, 2 * curve->order_bytes, arguments[2]) &&
        parsed_point(point, curve, arguments))
        result = ecc_verify(device, curve, point, digest, digest_bytes, signature);
    return result == ECC_BAD_KEY ? ECC_BAD_SIGNATURE : result;
}

static enum ecc_result verify(struct ecc_device *device, const struct ecc_curve *curve,
                              char **arguments)
{
    uint8_t digest[ECC_SHA256_BYTES];
    ecc_sha256(arguments[3], strlen(arguments[3]), digest);
    return check(device, curve, arguments, digest, sizeof digest);
}

static enum ecc_result verify_digest(struct ecc_device *device, const struct ecc_curve *curve,
                                     char **arguments)
{
    uint8_t digest[MOST_DIGEST_BYTES];
    const size_t digits = strlen(digits_of(arguments[3]));
    if (digits % 2 || digits > 2 * sizeof digest || !parsed(digest, digits / 2, arguments[3]))
        return ECC_BAD_ARGUMENT;
    return check(device, curve, arguments, digest, digits / 2);
}

static enum ecc_result exchange(struct ecc_device *device, const struct ecc_curve *curve,
                                char **arguments)
{
    uint8_t key[MOST_BYTES], peer[2 * MOST_BYTES], secret[MOST_BYTES];
    enum ecc_result result = ECC_BAD_KEY;
    if (parsed(key, curve->order_bytes, arguments[0]) && parsed_point(peer, curve, arguments + 1))
        result = ecc_exchange(device, curve, key, peer, secret);
    if (result == ECC_OK)
        print_hex(secret, curve->field_bytes, '\n');
    return result;
}

static const struct command {
    const char *name;
    int arguments, numbers; /* The numbers come first. */
    enum ecc_result (*run)(struct ecc_device *, const struct ecc_curve *, char **);
} commands[] = {
    {"public", 1, 1, public_key},
    {"sign", 2, 1, sign},
    {"verify", 4, 3, verify},
    {"verify-digest", 4, 4, verify_digest},
    {"exchange", 3, 3, exchange},
    {NULL, 0, 0, NULL},
};

static int run(const struct command *command, const struct ecc_curve *curve, char **arguments)
{
    struct ecc_bus bus = {simulation_read, simulation_write, system_random, NULL};
    struct ecc_device device;
    enum ecc_result result;

    bus.context = simulation_start();
    result = ecc_open(&device, &bus);
    if (result == ECC_OK)
        result = command->run(&device, curve, arguments);
    simulation_end(bus.context);

    if (result == ECC_OK)
        return fflush(stdout) ? FAULT : DONE;
    fprintf(stderr, "example: %s\n", causes[result]);
    return result == ECC_BAD_SIGNATURE ? INVALID : result <= ECC_BAD_ARGUMENT ? BAD_INPUT : FAULT;
}

int main(int count, char **words)
{
    const struct ecc_curve *const *curve = ecc_curves;
    const struct command *command = commands;
    int at;

    if (count > 2 && !strcmp(words[1], "--curve")) {
        while (*curve && strcmp((*curve)->name, words[2]))
            curve++;
        if (!*curve) {
            fprintf(stderr, "example: the curve %s was not exported\n", words[2]);
            return BAD_INPUT;
        }
        count -= 2;
        words += 2;
    }
    while (command->name && (count != 2 + command->arguments || strcmp(command->name, words[1])))
        command++;
    if (!command->name) {
        fputs(usage, stderr);
        return BAD_INPUT;
    }
    for (at = 0; at < command->numbers; at++)
        if (!is_hex(words[2 + at])) {
            fprintf(stderr, "example: argument %d of %s is not in hex\n", at + 1, command->name);
            return BAD_INPUT;
        }
    return run(command, *curve, words + 2);
}
