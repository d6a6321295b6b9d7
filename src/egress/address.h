/* IP addresses of both families in one form, and which of them are private. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

/* IPv4 is stored as ::ffff:a.b.c.d, so an IPv6 address of that form counts as the IPv4 address. */
struct address {
	uint8_t bytes[16];
};

/* A range of addresses, as in CIDR notation. */
struct prefix {
	struct address first;
	unsigned bits; /* counted in the 128-bit form, so 96 more than an IPv4 length */
};

enum { ADDRESS_V4_OFFSET = 12, ADDRESS_TEXT_SIZE = INET6_ADDRSTRLEN };

/* Every range that is not public, in the syntax of prefix_parse().  NULL ends the list. */
extern const char *const address_private_ranges[];

/* Converts `raw`, a struct in_addr or in6_addr as `family` says, to an address. */
struct address address_from(int family, const void *raw);
/* Returns a pointer to the struct in_addr or in6_addr within `address`. */
const void *address_raw(const struct address *address);
/* Returns AF_INET or AF_INET6. */
int address_family(const struct address *address);

/* Formats an address into `text`, and returns `text`. */
const char *address_text(const struct address *address, char text[ADDRESS_TEXT_SIZE]);
/* Returns whether an address is outside all of address_private_ranges. */
bool address_is_public(const struct address *address);

/* Parses "ADDRESS" or "ADDRESS/BITS".  Returns false if the text is neither. */
bool prefix_parse(const char *text, struct prefix *prefix);

/* Clears the bits of `first` that lie past the prefix, and returns whether any was set. */
bool prefix_trim(struct prefix *prefix);

/* Returns the prefix length as it is written: at most 32 for IPv4, and 128 for IPv6. */
unsigned prefix_length(const struct prefix *prefix);

/* Returns whether an address lies in a prefix.  No IPv6 prefix holds an IPv4 address. */
bool prefix_contains(const struct prefix *prefix, const struct address *address);
