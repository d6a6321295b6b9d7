/* What a sealed container may reach.  Nothing in this folder makes a system call. */
#pragma once

#include "egress/rule.h"
#include "json/schema.h"

enum { EGRESS_MAX_RULES = 512, EGRESS_MAX_UDP_PORTS = 32 };

struct egress_mirrors {
	const char *pip, *npm; /* URLs */
	const char *apt;       /* a line of sources.list, without its "deb" */
};

/* As written in a profile. */
struct egress {
	string_list allow, deny;
	const char *proxy;
	struct egress_mirrors mirrors;
};

extern const struct schema egress_schema;

struct egress_rules {
	LIST(struct egress_rule) list; /* with one for each mirror */
	LIST(uint16_t) udp_ports;
	const char *proxy_host; /* NULL: no proxy */
	uint16_t proxy_port;
};

/* False if it allows nothing, which leaves the container with loopback only. */
bool egress_is_open(const struct egress *egress);

int egress_compile(struct arena *arena, const struct egress *egress, struct egress_rules *rules,
		   struct error *err);

/* The same, for the errors alone. */
int egress_check(const struct egress *egress, struct error *err);

/* One line for people, which differs if anything does. */
const char *egress_text(struct arena *arena, const struct egress *egress);

/* The "NAME=value" that point package managers at the mirrors. */
string_list egress_variables(struct arena *arena, const struct egress *egress);

/* The files that those variables name, by their paths in the container. */
pair_list egress_files(struct arena *arena, const struct egress *egress);
