#include "base/error.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* A long path in the middle of a message must not push out the cause that follows it. */
enum { ROOM_FOR_CAUSE = 320 };

int error_set(struct error *err, int code, const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	vsnprintf(err->text, sizeof err->text, fmt, args);
	va_end(args);
	err->code = code > 0 ? code : EIO;
	err->kind = ERROR_OTHER;
	return -err->code;
}

int error_sys(struct error *err, const char *fmt, ...)
{
	va_list args;

	err->code = errno > 0 ? errno : EIO;
	err->kind = ERROR_OTHER;
	va_start(args, fmt);
	vsnprintf(err->text, sizeof err->text - ROOM_FOR_CAUSE, fmt, args);
	va_end(args);

	size_t used = strlen(err->text);
	const char *cause = strerror(err->code);
	snprintf(err->text + used, sizeof err->text - used, ": %c%s", tolower(cause[0]), cause + 1);
	return -err->code;
}

int error_wrap(struct error *err, const char *fmt, ...)
{
	char context[ROOM_FOR_CAUSE];
	va_list args;

	va_start(args, fmt);
	vsnprintf(context, sizeof context, fmt, args);
	va_end(args);

	size_t length = strlen(context), inner = strlen(err->text) + 1;
	if (length + 2 + inner <= sizeof err->text) {
		memmove(err->text + length + 2, err->text, inner);
		memcpy(mempcpy(err->text, context, length), (char[]){ ':', ' ' }, 2);
	}
	return -err->code;
}

int error_add(struct error *err, const char *fmt, ...)
{
	size_t used = strlen(err->text);
	va_list args;

	if (used + sizeof "; " > sizeof err->text)
		return -err->code;
	char *end = stpcpy(err->text + used, "; ");
	va_start(args, fmt);
	vsnprintf(end, sizeof err->text - used - 2, fmt, args);
	va_end(args);
	return -err->code;
}
