#include "egress/secret.h"

#include <ctype.h>
#include <strings.h>

#include "base/text.h"

#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"

enum { MAX_NAME = 100 };

/* clang-format off */
const struct schema secret_schema = SCHEMA(secret, NULL,
	FIELD_VALUE(secret, name, "name"),
	FIELD_VALUE(secret, header, "header"),
	FIELD_VALUE(secret, host, "host", .required = true),
	FIELD_VALUE(secret, file, "file", .check = schema_check_absolute));
/* clang-format on */

/* The headers that decide where a request goes, where it ends, or how the answer is encoded. */
static const char *const reserved_headers[] = {
	"Host",    "Content-Length",  "Transfer-Encoding",        "Connection",
	"Upgrade", "Accept-Encoding", "Sec-WebSocket-Extensions",
};

static bool consists_of(const char *text, const char *characters)
{
	return *text && strlen(text) <= MAX_NAME && !text[strspn(text, characters)];
}

int secret_check(const struct secret *secret, struct error *err)
{
	if (!secret->name == !secret->header)
		return error_set(err, EINVAL, "give either \"name\" or \"header\"");
	if (secret->name &&
	    (!consists_of(secret->name, NAME_CHARACTERS) || isdigit((unsigned char)*secret->name)))
		/* The name is not quoted: a user may have written $NAME, which is the value. */
		return error_set(err, EINVAL,
				 "expected a variable's name, such as API_KEY, and not its value");
	if (secret->name)
		return 0;
	if (!consists_of(secret->header, NAME_CHARACTERS "-."))
		return error_set(err, EINVAL, "expected a header's name, such as Authorization");
	ARRAY_EACH(reserved, reserved_headers)
		if (strcasecmp(secret->header, *reserved) == 0)
			return error_set(err, EINVAL, "the header %s cannot be set", *reserved);
	return 0;
}

const char *secret_label(struct arena *arena, const struct secret *secret)
{
	return arena_printf(arena, "%s%s@%s", secret->name ?: secret->header,
			    secret->name ? "" : ":", secret->host);
}

const char *secret_placeholder(struct arena *arena, const struct secret *secret)
{
	return arena_printf(arena, "sbx-secret-%s-placeholder", secret->name ?: "header");
}
