#include "http/host.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

static bool is_name_char(unsigned char c)
{
	return isalnum(c) || c == '-' || c == '_' || c == '.';
}

static bool is_ipv6_char(unsigned char c)
{
	return isxdigit(c) || c == ':' || c == '.';
}

static bool is_scheme_char(unsigned char c)
{
	return isalnum(c) || c == '+' || c == '-' || c == '.';
}

static bool is_authority_char(unsigned char c)
{
	return c != '/' && c != '?';
}

/* Removes `prefix` from the start of `text`, and returns whether it was there. */
static bool skip(struct http_text *text, const char *prefix)
{
	size_t size = strlen(prefix);
	bool found = text->size >= size && memcmp(text->data, prefix, size) == 0;

	if (found)
		http_text_take(text, size);
	return found;
}

/* Reads HOST[:PORT], which must be all of `text`. */
static bool read_authority(struct http_text text, struct http_text *host)
{
	*host = text;
	if (skip(&text, "[")) {
		if (!http_text_take_while(&text, is_ipv6_char).size || !skip(&text, "]"))
			return false;
	} else if (!http_text_take_while(&text, is_name_char).size) {
		return false;
	}
	host->size -= text.size;
	if (host->size > 1 && host->data[host->size - 1] == '.')
		host->size--;
	if (skip(&text, ":"))
		http_text_take_while(&text, http_is_digit);
	return !text.size;
}

/* Leaves `host` as it is if the target is only a path, or "*". */
static bool read_target(const struct http_head *head, struct http_text *host)
{
	struct http_text target = head->target;

	if (http_text_is(head->method, "CONNECT"))
		return read_authority(target, host);
	if (*target.data == '/' || http_text_equal(target, "*"))
		return true;
	return http_text_take_while(&target, is_scheme_char).size && skip(&target, "://") &&
	       read_authority(http_text_take_while(&target, is_authority_char), host);
}

bool http_request_host(const struct http_head *head, struct http_text *host)
{
	struct http_text value, in_field;
	size_t fields = http_find_field(head, "Host", &value);

	*host = (struct http_text){ "", 0 };
	if (fields > 1 || !read_target(head, host))
		return false;
	if (!fields)
		return true;
	if (!read_authority(value, &in_field))
		return false;
	if (!host->size)
		*host = in_field;
	return host->size == in_field.size &&
	       strncasecmp(host->data, in_field.data, host->size) == 0;
}
