/* Stores the destination's name that a parser found, in the form that the rules use. */
#include <ctype.h>
#include <string.h>

#include "cmd/sbx-egress/parse.h"

bool parse_set_host(struct parse_reply *reply, const char *text, size_t length)
{
	if (length > 1 && text[length - 1] == '.')
		length--;
	if (!length || length >= sizeof reply->host || memchr(text, '\0', length))
		return false;
	for (size_t i = 0; i < length; i++)
		reply->host[i] = (char)tolower((unsigned char)text[i]);
	reply->host[length] = '\0';
	return true;
}
