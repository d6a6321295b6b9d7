/*
 * Points a container's programs at the certificate authority of its broker, `sbx-broker`, which
 * ends the TLS of connections that have a secret or a read-only rule.
 */
#pragma once

#include "egress/egress.h"

enum trust_file {
	TRUST_AUTHORITY, /* the authority's certificate, as PEM */
	TRUST_BUNDLE,    /* that certificate, and all that the host trusts */
	TRUST_JAVA,      /* the same bundle as a Java key store */
	TRUST_FILES,
};

/* The path of each file in the container. */
extern const char *const trust_paths[TRUST_FILES];

/*
 * Returns the variables, as "NAME=value", that must replace those in `env`: the paths of the files
 * above, and each secret's placeholder.  Returns none if the rules need no broker.
 */
string_list trust_variables(struct arena *arena, const struct egress *egress,
			    const string_list *env);
