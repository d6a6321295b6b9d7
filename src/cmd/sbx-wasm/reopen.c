/*
 * A library that is preloaded into wasmer.  wasmer opens every file with O_RDWR, and so could not
 * read a read-only file.  This open64() retries with O_RDONLY, and a later write fails instead.
 */
#undef _FORTIFY_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>

int open64(const char *path, int flags, ...)
{
	va_list args;

	va_start(args, flags);
	mode_t mode = __OPEN_NEEDS_MODE(flags) ? va_arg(args, mode_t) : 0;
	va_end(args);

	int fd = openat(AT_FDCWD, path, flags, mode);
	if (fd < 0 && (errno == EROFS || errno == EACCES) &&
	    (flags & (O_ACCMODE | O_CREAT | O_TRUNC | O_APPEND)) == O_RDWR)
		return openat(AT_FDCWD, path, (flags & ~O_ACCMODE) | O_RDONLY);
	return fd;
}
