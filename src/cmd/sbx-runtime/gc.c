/* The command `gc`, which removes what a crash has left. */
#include "gc/gc.h"
#include "base/text.h"
#include "cmd/sbx-runtime/command.h"

struct options {
	bool dry_run;
};

static void print_removal(const struct gc *gc, const char *kind, const char *name, const char *why)
{
	printf("%s %s %s: %s\n", gc->dry ? "would remove" : "removed", kind,
	       text_printable(gc->rt->arena, name), why);
	fflush(stdout);
}

static int collect(struct invocation *call, struct error *err)
{
	const struct options *options = call->options;
	return gc_run(&(struct gc){ call->rt, options->dry_run, print_removal }, err);
}

static const struct flag flags[] = {
	FLAG(options, dry_run, "dry-run", 'n', NULL, "only print what would be removed"),
	{ 0 },
};

const struct command command_gc = {
	"gc",
	"",
	"Remove what a crash has left",
	.details =
		"That is half-made containers and abandoned sandboxes under --root, and claims,\n"
		"temporary files and unfinished snapshots.  It leaves whatever is alive, and stopped\n"
		"containers that their engine has yet to delete, so it is safe at any time.",
	.flags = flags,
	.options_size = sizeof(struct options),
	.run = collect,
};
