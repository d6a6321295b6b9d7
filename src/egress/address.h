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

/*
 * The gateway gives each name that the workload looks up an address from this range.  Programs that
 * refuse private addresses refuse every reserved range too, so this is part of a public block that
 * has no public services: 28.0.0.0/8, of the US Department of Defense.
 */
#define FAKE_ADDRESS_RANGE "28.219.0.0/16"
/* A NAT64 router takes an address in this range for the IPv4 address in its last four bytes. */
#define NAT64_RANGE "64:ff9b::/96"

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
/* Returns the IPv4 address that an address in NAT64_RANGE leads to, or else the address itself. */
struct address address_behind_nat64(const struct address *address);
/* Returns whether address_behind_nat64() is outside all of address_private_ranges. */
bool address_is_public(const struct address *address);
/* Returns whether an address is loopback, or in a range that is set aside for a site's network. */
bool address_is_of_site(const struct address *address);
/* Returns whether an address is in 127.0.0.0/8, or is ::1. */
bool address_is_loopback(const struct address *address);
/* Returns whether an address is in FAKE_ADDRESS_RANGE. */
bool address_is_fake(const struct address *address);

/* Parses "ADDRESS" or "ADDRESS/BITS".  Returns false if the text is neither. */
bool prefix_parse(const char *text, struct prefix *prefix);

/* Clears the bits of `first` that lie past the prefix, and returns whether any was set. */
bool prefix_trim(struct prefix *prefix);

/* Returns the prefix length as it is written: at most 32 for IPv4, and 128 for IPv6. */
unsigned prefix_length(const struct prefix *prefix);

/* Returns whether an address lies in a prefix.  No IPv6 prefix holds an IPv4 address. */
bool prefix_contains(const struct prefix *prefix, const struct address *address);
