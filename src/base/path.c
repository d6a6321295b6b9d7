#include "base/path.h"

#include <string.h>

#include "base/text.h"

static bool is_dotdot(const char *name, size_t length)
{
	return length == 2 && name[0] == '.' && name[1] == '.';
}

const char *path_clean(struct arena *arena, const char *path)
{
	char *clean = arena_alloc(arena, 1, strlen(path) + 2), *end = clean;

	while (*(path += strspn(path, "/"))) {
		size_t length = strcspn(path, "/");
		if (is_dotdot(path, length)) {
			end = memrchr(clean, '/', (size_t)(end - clean)) ?: clean;
		} else if (length != 1 || path[0] != '.') {
			*end++ = '/';
			end = mempcpy(end, path, length);
		}
		path += length;
	}
	*end = '\0';
	return end == clean ? "/" : clean;
}

const char *path_from(struct arena *arena, const char *dir, const char *path)
{
	return path[0] == '/' ? path : text_join(arena, (const char *[]){ dir, path }, 2, "/");
}

bool path_within(const char *path, const char *dir)
{
	size_t length = strlen(dir);
	/* The only clean path of length 1 is "/", which holds every path. */
	return length == 1 ||
	       (strncmp(path, dir, length) == 0 && (path[length] == '/' || !path[length]));
}

bool path_has_dotdot(const char *path)
{
	while (*(path += strspn(path, "/"))) {
		size_t length = strcspn(path, "/");
		if (is_dotdot(path, length))
			return true;
		path += length;
	}
	return false;
}
