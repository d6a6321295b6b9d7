/* Builds the list of cgroup settings, for the translations to both cgroup versions. */
#include <stdarg.h>
#include <string.h>

#include "plan/internal.h"

struct cgroup_setting *settings_add(const struct translation *t, const char *field,
				    const char *file, const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	const char *value = arena_vprintf(t->arena, fmt, args);
	va_end(args);

	struct cgroup_setting *setting = LIST_PUSH(t->arena, t->settings);
	*setting = (struct cgroup_setting){
		.field = field,
		.controller = arena_copy_text(t->arena, file, strcspn(file, ".")),
		.file = file,
		.value = value,
		.v1 = t->v1,
	};
	return setting;
}

void settings_make_fallback(const struct translation *t)
{
	cgroup_settings *list = t->settings;
	const struct cgroup_setting *fallback = &list->items[list->count - 1];
	struct cgroup_setting *preferred = &list->items[list->count - 2];

	preferred->otherwise = arena_copy(t->arena, fallback, sizeof *fallback);
	list->count--;
}
