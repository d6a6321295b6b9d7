/* Binds the caller's files into a sandbox, with their owner mapped to the sandbox's user. */
#include <fcntl.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "base/text.h"
#include "sandbox/internal.h"

struct bind {
	struct oci_mount mount;
	bool directory;
};

typedef LIST(struct bind) bind_list;

enum bind_kind { BIND_WRITABLE, BIND_READ_ONLY, BIND_OVERLAY };

static const char *const mount_options[] = {
	[BIND_WRITABLE] = "rbind,rnosuid," PLAN_OPTION_TYPED,
	[BIND_READ_ONLY] = "rbind,rro,rnosuid," PLAN_OPTION_TYPED,
	[BIND_OVERLAY] = "rbind,rro,rnosuid," PLAN_OPTION_TYPED "," PLAN_OPTION_OVERLAY,
};

/* Fails for what follows the last colon, which is no absolute path. */
static int refuse_suffix(const char *text, const char *colon, struct error *err)
{
	int length = (int)(colon - text);

	if (text_has_word(colon + 1, "ro") || text_has_word(colon + 1, "readonly"))
		return error_set(err, EINVAL, "a bind takes no options; write --ro-bind %.*s",
				 length, text);
	if (text_has_word(colon + 1, "rw") || memchr(text, ':', (size_t)length))
		return error_set(
			err, EINVAL,
			"a bind takes no options; leave out \"%.64s\", and choose --bind or --ro-bind",
			colon);
	return error_set(err, EINVAL, "expected SOURCE:DESTINATION, with an absolute DESTINATION");
}

/* Returns where a source goes by default.  A ".." may follow a symbolic link, so is resolved. */
static const char *same_path(struct arena *arena, const char *typed, const char *real)
{
	AUTO_FREE char *cwd = *typed == '/' ? NULL : getcwd(NULL, 0);

	return path_has_dotdot(typed) || (*typed != '/' && !cwd) ? real :
								   path_from(arena, cwd, typed);
}

static int add_bind(const struct runtime *rt, const char *text, enum bind_kind kind,
		    struct preparation *prep, bind_list *binds, struct error *err)
{
	struct arena *arena = rt->arena;
	const char *colon = strrchr(text, ':');
	const char *typed = colon ? arena_copy_text(arena, text, (size_t)(colon - text)) : text;
	struct stat st;

	if (colon && colon[1] != '/')
		return refuse_suffix(text, colon, err);
	AUTO_FREE char *real = realpath(typed, NULL);
	if (!real || stat(real, &st) < 0)
		return error_sys(err, "open %s", typed);
	if (kind == BIND_OVERLAY && !S_ISDIR(st.st_mode))
		return error_set(err, ENOTDIR, "%s is not a directory", typed);

	const char *source = arena_printf(arena, "%s", real);
	const char *destination =
		path_clean(arena, colon ? colon + 1 : same_path(arena, typed, source));
	if (colon && text_equal(destination, "/"))
		return error_set(err, EINVAL, "it would cover the root; use --rootfs for that");

	struct bind *bind = LIST_PUSH(arena, binds);
	bind->directory = S_ISDIR(st.st_mode);
	bind->mount = oci_mount_make(arena, "bind", source, destination, mount_options[kind]);
	sandbox_map_owner(rt, &st, kind == BIND_WRITABLE, prep, &bind->mount);
	return 0;
}

/* Binds the WebAssembly module from the host into /module, unless a bind contains it already. */
static int add_module(const struct runtime *rt, struct preparation *prep, bind_list *binds,
		      struct error *err)
{
	string_list *args = &prep->config.process->args;
	const char *typed = args->items[0];
	const char *inside = path_clean(rt->arena, path_from(rt->arena, SANDBOX_HOME, typed));

	LIST_EACH(bind, *binds)
		if (path_within(inside, bind->mount.destination))
			return 0;
	if (access(typed, F_OK) < 0)
		return 0;

	args->items = arena_copy(rt->arena, args->items, (args->count + 1) * sizeof *args->items);
	args->items[0] = arena_printf(rt->arena, "/module%s", strrchr(inside, '/'));
	return add_bind(rt, arena_printf(rt->arena, "%s:%s", typed, args->items[0]), BIND_READ_ONLY,
			prep, binds, err);
}

static int by_destination(const void *left, const void *right)
{
	return strcmp(((const struct oci_mount *)left)->destination,
		      ((const struct oci_mount *)right)->destination);
}

/* Returns whether the sandbox's user owns the place where a mount point has to be created. */
static bool is_users_place(const char *path, plan_files files, const struct oci_mount *inside)
{
	LIST_EACH(file, files)
		if (!file->content && !file->link && path_within(path, file->path))
			return true;
	return inside && oci_mount_has_option(inside, PLAN_OPTION_TYPED);
}

/* Adds the binds to the config.  A directory sorts before its contents, so none is hidden. */
static int place_binds(struct arena *arena, bind_list *binds, struct preparation *prep,
		       struct error *err)
{
	__auto_type mounts = &prep->config.mounts;

	qsort(binds->items, binds->count, sizeof *binds->items, by_destination);
	LIST_EACH(bind, *binds) {
		const struct oci_mount *inside = NULL;

		TRY(sandbox_make_place(arena, &bind->mount.destination, bind->directory, prep,
				       &inside, err));
		if (is_users_place(bind->mount.destination, prep->options.files, inside))
			*LIST_PUSH(arena, &bind->mount.options) = PLAN_OPTION_BY_USER;
		*LIST_PUSH(arena, mounts) = bind->mount;
	}

	/* Resolving symbolic links may have changed the order. */
	struct oci_mount *added = mounts->items + mounts->count - binds->count;
	qsort(added, binds->count, sizeof *added, by_destination);
	for (size_t i = 1; i < binds->count; i++)
		if (by_destination(&added[i - 1], &added[i]) == 0)
			return error_set(err, EINVAL, "two binds go to %s", added[i].destination);
	return 0;
}

int sandbox_bind(const struct runtime *rt, const struct sandbox_options *options,
		 struct preparation *prep, struct error *err)
{
	bind_list binds = { 0 };

	LIST_EACH(text, options->binds)
		if (add_bind(rt, *text, BIND_WRITABLE, prep, &binds, err) < 0)
			return error_wrap(err, "--bind %.200s", *text);
	LIST_EACH(text, options->ro_binds)
		if (add_bind(rt, *text, BIND_READ_ONLY, prep, &binds, err) < 0)
			return error_wrap(err, "--ro-bind %.200s", *text);
	LIST_EACH(text, options->overlays)
		if (add_bind(rt, *text, BIND_OVERLAY, prep, &binds, err) < 0)
			return error_wrap(err, "--overlay %.200s", *text);
	if (prep->profile.isolation == ISOLATION_WASM && !options->rootfs)
		TRY(add_module(rt, prep, &binds, err));

	if (options->binds.count)
		sandbox_forbid_set_id(rt->arena, prep);
	return binds.count ? place_binds(rt->arena, &binds, prep, err) : 0;
}
