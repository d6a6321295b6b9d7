/* IP addresses of both families in one form, and which of them are private. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

/* IPv4 is held as ::ffff:a.b.c.d, so an address written that way is judged as the IPv4 one. */
struct address {
	uint8_t bytes[16];
};

struct prefix {
	struct address first;
	unsigned bits; /* of all 128 */
};

enum { ADDRESS_V4_OFFSET = 12, ADDRESS_TEXT_SIZE = INET6_ADDRSTRLEN };

/* Every range that is not public, as prefix_parse() reads them.  NULL ends the list. */
extern const char *const address_private_ranges[];

/* `raw` is a struct in_addr or in6_addr. */
struct address address_from(int family, const void *raw);
const void *address_raw(const struct address *address);
int address_family(const struct address *address);

const char *address_text(const struct address *address, char text[ADDRESS_TEXT_SIZE]);
bool address_is_public(const struct address *address);

/* An address, alone or with "/BITS". */
bool prefix_parse(const char *text, struct prefix *prefix);

/* Clears the bits of `first` that lie past the prefix, and returns whether any was set. */
bool prefix_trim(struct prefix *prefix);

/* The length as it is written in its own family. */
unsigned prefix_length(const struct prefix *prefix);

/* No IPv6 prefix holds an IPv4 address. */
bool prefix_holds(const struct prefix *prefix, const struct address *address);
