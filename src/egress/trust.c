#include "egress/trust.h"

#include "base/text.h"

#define AUTHORITY_PATH EGRESS_DIR "/authority.pem"
#define JAVA_PATH EGRESS_DIR "/certificates.jks"
#define JAVA_VARIABLE "JAVA_TOOL_OPTIONS="
#define JAVA_OPTION "-Djavax.net.ssl.trustStore=" JAVA_PATH

const char *const trust_paths[TRUST_FILES] = { AUTHORITY_PATH, EGRESS_CERTIFICATES, JAVA_PATH };

static const char *const path_variables[] = {
	"SSL_CERT_FILE=" EGRESS_CERTIFICATES, /* OpenSSL, and so Python and Ruby; Go */
	"CURL_CA_BUNDLE=" EGRESS_CERTIFICATES,
	"GIT_SSL_CAINFO=" EGRESS_CERTIFICATES,
	"REQUESTS_CA_BUNDLE=" EGRESS_CERTIFICATES,
	"PIP_CERT=" EGRESS_CERTIFICATES,
	"CARGO_HTTP_CAINFO=" EGRESS_CERTIFICATES,
	/* Node adds this file to its own roots, and parses all of it at each start. */
	"NODE_EXTRA_CA_CERTS=" AUTHORITY_PATH,
};

/* Returns the variable for Java, with the options that `env` has in it already. */
static const char *java_variable(struct arena *arena, const string_list *env)
{
	const char *own = NULL;

	LIST_EACH(entry, *env)
		if (text_starts(*entry, JAVA_VARIABLE))
			own = *entry;
	if (!own)
		return JAVA_VARIABLE JAVA_OPTION;
	return strstr(own, JAVA_OPTION) ? own : arena_printf(arena, "%s " JAVA_OPTION, own);
}

string_list trust_variables(struct arena *arena, const struct egress *egress,
			    const string_list *env)
{
	string_list variables = { 0 };

	if (!egress_needs_broker(egress))
		return variables;
	ARRAY_EACH(variable, path_variables)
		*LIST_PUSH(arena, &variables) = *variable;
	*LIST_PUSH(arena, &variables) = java_variable(arena, env);
	LIST_EACH(secret, egress->secrets)
		if (secret->name)
			*LIST_PUSH(arena, &variables) = arena_printf(
				arena, "%s=%s", secret->name, secret_placeholder(arena, secret));
	return variables;
}
