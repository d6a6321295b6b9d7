/* Hooks: programs that read the container's state on their standard input. */
#include <unistd.h>

#include "kernel/spawn.h"
#include "launch/internal.h"

static int run_all(const struct plan_hooks *hooks, const struct oci_state *state,
		   struct spawn spawn, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };

	LIST_EACH(hook, hooks->list) {
		spawn.path = hook->path;
		spawn.argv = hook->argv;
		spawn.envp = hook->envp;
		spawn.timeout_s = hook->timeout_s;
		if (!spawn.input)
			spawn.input =
				schema_to_text(&arena, &oci_state_schema, state, JSON_COMPACT);
		if (spawn_run(&spawn, err) < 0)
			return error_wrap(err, "hooks.%s[%td]", hooks->stage,
					  hook - hooks->list.items);
	}
	return 0;
}

int hooks_run_beside(const struct plan_hooks *hooks, const struct oci_state *state,
		     const int *init_pidfd, struct error *err)
{
	/* An engine may have removed the bundle by the time of the last hooks. */
	const char *cwd =
		hooks->list.count && access(state->bundle, X_OK) == 0 ? state->bundle : NULL;
	return run_all(
		hooks, state,
		(struct spawn){ .cwd = cwd, .partner_fd = init_pidfd, .dies_with_caller = true },
		err);
}

int launch_hooks(const struct plan_hooks *hooks, const struct oci_state *state, struct error *err)
{
	return hooks_run_beside(hooks, state, NULL, err);
}

int hooks_run_inside(const struct child *c, const struct plan_hooks *hooks, enum oci_status status,
		     int (*confine)(const void *context, struct error *err), struct error *err)
{
	struct oci_state state = c->launch->state;

	state.status = status;
	state.pid = getpid();
	return run_all(hooks, &state, (struct spawn){ .confine = confine, .context = c }, err);
}
