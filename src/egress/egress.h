/*
 * A profile's network rules, which say what a container may reach from a sealed network: one that
 * has only loopback.  Nothing in this directory makes a system call.
 */
#pragma once

#include "egress/rule.h"
#include "egress/secret.h"
#include "json/schema.h"

/* The directory of the files that the rules add to a container. */
#define EGRESS_DIR "/dev/sbx"

/* The certificates that a container with a broker trusts: see trust.h. */
#define EGRESS_CERTIFICATES EGRESS_DIR "/certificates.pem"

enum { EGRESS_MAX_RULES = 512, EGRESS_MAX_UDP_PORTS = 32 };

/* Package mirrors.  Each is allowed without a rule, and its package manager is pointed at it. */
struct egress_mirrors {
	const char *pip, *npm; /* URLs */
	const char *apt;       /* a line of sources.list, without its "deb" */
};

/* The "network" object of a profile, as it is written. */
struct egress {
	string_list allow, deny;
	string_list allow_read;
	secret_list secrets;
	const char *proxy, *proxy_password_file;
	struct egress_mirrors mirrors;
	/* Not in the schema, and so never stored or shown: see egress_hide_password(). */
	const char *proxy_with_password;
};

extern const struct schema egress_schema;

/* A struct egress after parsing. */
struct egress_rules {
	LIST(struct egress_rule) list; /* the listed deny rules come first */
	LIST(uint16_t) udp_ports;
	const char *proxy_host; /* NULL: no proxy */
	uint16_t proxy_port;
	const char *proxy_user, *proxy_password; /* from its URL and decoded, or NULL */
};

/* Returns whether anything is allowed.  If not, the container has loopback only and no gateway. */
bool egress_allows_any(const struct egress *egress);

/* Returns whether the container needs a broker, which reads the requests inside TLS. */
static inline bool egress_needs_broker(const struct egress *egress)
{
	return egress->allow_read.count || egress->secrets.count;
}

/* Parses and checks `egress` into `rules`, whose contents are allocated in `arena`. */
int egress_compile(struct arena *arena, const struct egress *egress, struct egress_rules *rules,
		   struct error *err);

/* Moves a proxy's URL that holds a password to proxy_with_password, and leaves it without one. */
void egress_hide_password(struct arena *arena, struct egress *egress);

/* Checks `egress` as egress_compile() does, and discards the result. */
int egress_check(const struct egress *egress, struct error *err);

/*
 * Describes the rules in one line.  Two sets of rules that allow something are the same if their
 * lines are equal.
 */
const char *egress_text(struct arena *arena, const struct egress *egress);

/*
 * Returns the environment variables, as "NAME=value", that point package managers at the mirrors.
 */
string_list egress_variables(struct arena *arena, const struct egress *egress);

/* Returns the files that those variables refer to, as pairs of container path and content. */
pair_list egress_files(struct arena *arena, const struct egress *egress);
