#include "egress/address.h"

#include <arpa/inet.h>
#include <string.h>

#include "base/number.h"

static const struct address v4_mapped_prefix = { { [10] = 0xff, [11] = 0xff } };

const char *const address_private_ranges[] = {
	"0.0.0.0/8", /* a connection to 0.0.0.0 reaches the host itself */
	"10.0.0.0/8",
	"100.64.0.0/10", /* carrier NAT, overlay networks, and one cloud's metadata service */
	"127.0.0.0/8",
	"168.63.129.16/32", /* Azure's host agent */
	"169.254.0.0/16",   /* link-local, which has most clouds' metadata service */
	"172.16.0.0/12",
	"192.0.0.0/24",
	"192.168.0.0/16",
	"198.18.0.0/15",
	"224.0.0.0/3", /* multicast, reserved and broadcast */
	/* All but global unicast: loopback, unique local, link-local, multicast and more. */
	"::/3",
	"4000::/2",
	"8000::/1",
	/* Teredo and 6to4 can wrap any IPv4 address. */
	"2001::/32",
	"2002::/16",
	NULL,
};

struct address address_from(int family, const void *raw)
{
	struct address address = v4_mapped_prefix;
	size_t offset = family == AF_INET ? ADDRESS_V4_OFFSET : 0;

	memcpy(address.bytes + offset, raw, sizeof address - offset);
	return address;
}

int address_family(const struct address *address)
{
	return memcmp(address, &v4_mapped_prefix, ADDRESS_V4_OFFSET) == 0 ? AF_INET : AF_INET6;
}

const void *address_raw(const struct address *address)
{
	return address->bytes + (address_family(address) == AF_INET ? ADDRESS_V4_OFFSET : 0);
}

const char *address_text(const struct address *address, char text[ADDRESS_TEXT_SIZE])
{
	return inet_ntop(address_family(address), address_raw(address), text, ADDRESS_TEXT_SIZE);
}

/* `ranges` ends with NULL. */
static bool is_in_any(const struct address *address, const char *const *ranges)
{
	for (struct prefix prefix; *ranges; ranges++)
		if (prefix_parse(*ranges, &prefix) && prefix_contains(&prefix, address))
			return true;
	return false;
}

#define IS_IN(address, ...) is_in_any(address, (const char *const[]){ __VA_ARGS__, NULL })

struct address address_behind_nat64(const struct address *address)
{
	return IS_IN(address, NAT64_RANGE) ?
		       address_from(AF_INET, address->bytes + ADDRESS_V4_OFFSET) :
		       *address;
}

bool address_is_public(const struct address *address)
{
	struct address reached = address_behind_nat64(address);

	return !is_in_any(&reached, address_private_ranges);
}

bool address_is_of_site(const struct address *address)
{
	return address_is_loopback(address) || IS_IN(address, "10.0.0.0/8", "100.64.0.0/10",
						     "172.16.0.0/12", "192.168.0.0/16", "fc00::/7");
}

bool address_is_loopback(const struct address *address)
{
	return IS_IN(address, "127.0.0.0/8", "::1");
}

bool address_is_fake(const struct address *address)
{
	return IS_IN(address, FAKE_ADDRESS_RANGE);
}

bool prefix_parse(const char *text, struct prefix *prefix)
{
	int family = strchr(text, ':') ? AF_INET6 : AF_INET;
	uint64_t width = family == AF_INET ? 32 : 128, length = width;
	size_t end = strcspn(text, "/");
	char address_part[ADDRESS_TEXT_SIZE] = "";
	struct in6_addr raw;

	if (end >= sizeof address_part ||
	    inet_pton(family, memcpy(address_part, text, end), &raw) != 1 ||
	    (text[end] && number_parse(text + end + 1, width, &length, &(struct error){ 0 }) < 0))
		return false;
	*prefix = (struct prefix){ address_from(family, &raw), (unsigned)(128 - width + length) };
	/* Refuse an IPv4 address that is written in IPv6's form, as ::ffff:a.b.c.d. */
	return address_family(&prefix->first) == family;
}

bool prefix_trim(struct prefix *prefix)
{
	struct address before = prefix->first;

	for (unsigned bit = prefix->bits; bit < 128; bit++)
		prefix->first.bytes[bit / 8] &= (uint8_t) ~(0x80U >> bit % 8);
	return memcmp(&before, &prefix->first, sizeof before) != 0;
}

unsigned prefix_length(const struct prefix *prefix)
{
	return prefix->bits - (address_family(&prefix->first) == AF_INET ? 96 : 0);
}

bool prefix_contains(const struct prefix *prefix, const struct address *address)
{
	struct prefix around = { *address, prefix->bits };

	prefix_trim(&around);
	return address_family(address) == address_family(&prefix->first) &&
	       memcmp(&around.first, &prefix->first, sizeof *address) == 0;
}
