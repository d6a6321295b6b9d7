/* The calls about a workspace as a whole. */
#include <sys/statfs.h>
#include <time.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text.h"
#include "cgroup/stats.h"
#include "monitor/client.h"
#include "protocol/advice.h"
#include "workspace/internal.h"

static void put_present_usage(struct json_writer *out, const struct workspace *w)
{
	const struct cgroup *cgroup = &w->sandbox.handle.container.record.cgroup;
	const int *scratch_fds = w->sandbox.handle.launch.scratch_fds;
	int disk_fd = scratch_fds[scratch_fds[SCRATCH_ROOT] < 0 ? SCRATCH_HOME : SCRATCH_ROOT];
	struct statfs fs;

	json_open_object(out, "now");
	if (cgroup_stat(cgroup, CGROUP_MEMORY_LIMIT)) {
		json_put_unsigned(out, "memory_bytes", cgroup_stat(cgroup, CGROUP_MEMORY_USAGE));
		json_put_unsigned(out, "cache_bytes", cgroup_stat(cgroup, CGROUP_MEMORY_CACHE));
	}
	if (profile_limit(&w->sandbox.prep.profile, LIMIT_DISK, 0) && fstatfs(disk_fd, &fs) == 0)
		json_put_unsigned(out, "disk_bytes",
				  (fs.f_blocks - fs.f_bfree) * (uint64_t)fs.f_bsize);
	if (cgroup_stat(cgroup, CGROUP_PIDS_LIMIT))
		json_put_unsigned(out, "processes", cgroup_stat(cgroup, CGROUP_PIDS_CURRENT));
	json_close_object(out);
}

static void put_limits(struct json_writer *out, const struct profile *profile)
{
	static const struct named_value shown[] = {
		{ "memory_bytes", LIMIT_MEMORY }, { "disk_bytes", LIMIT_DISK },
		{ "millicpus", LIMIT_CPUS },      { "processes", LIMIT_PIDS },
		{ "timeout_ms", LIMIT_TIMEOUT },  { "idle_timeout_ms", LIMIT_IDLE_TIMEOUT },
	};

	json_open_object(out, "limits");
	ARRAY_EACH(row, shown)
		if (profile_limit(profile, row->value, 0 /* asked */))
			json_put_unsigned(out, row->name, profile_limit(profile, row->value, 0));
	json_close_object(out);
	json_open_object(out, "max_limits");
	ARRAY_EACH(row, shown)
		if (profile->max_limits.of[row->value])
			json_put_unsigned(out, row->name, profile->max_limits.of[row->value]);
	json_close_object(out);
}

static void put_rules(struct json_writer *out, const char *key, const string_list *rules)
{
	json_open_array(out, key);
	LIST_EACH(rule, *rules)
		json_put_string(out, NULL, *rule);
	json_close_array(out);
}

static void put_destinations(struct json_writer *out, const struct egress *egress)
{
	put_rules(out, "allow", &egress->allow);
	put_rules(out, "deny", &egress->deny);
	put_rules(out, "allow_read", &egress->allow_read);
	json_open_array(out, "secrets");
	LIST_EACH(secret, egress->secrets) {
		json_open_object(out, NULL);
		if (secret->name)
			json_put_string(out, "name", secret->name);
		json_put_string(out, "host", secret->host);
		json_close_object(out);
	}
	json_close_array(out);
}

int control_status(struct call *call, struct error *err)
{
	const struct workspace *w = call->workspace;
	const struct container *c = &w->sandbox.handle.container;
	struct result result = RESULT_INIT;

	AUTO_FD int monitor_fd = monitor_connect(c->dir_fd, err);
	if (monitor_fd < 0 ||
	    monitor_measure(&call->arena, monitor_fd, 0 /* no status */, &result, err) < 0) {
		/* The monitor ends with the workspace, just before the supervisor does. */
		if (!error_is_shortage(err->code))
			err->code = ESRCH;
		return error_wrap(err, "the workspace \"%s\" gives no status", w->config.name);
	}
	result.unmeasured = !c->record.cgroup.dirs.count;

	struct json_writer *out = json_begin(JSON_COMPACT);
	json_open_object(out, NULL);
	description_put(out, &w->description);
	put_present_usage(out, w);
	put_limits(out, &w->sandbox.prep.profile);
	put_destinations(out, &w->sandbox.prep.profile.egress);
	result_put_so_far(out, &result);
	advice_put(out, &result.traffic);
	json_close_object(out);
	return call_send(call, MESSAGE_REPLY, out, err);
}

static int set_state(struct workspace *w, enum workspace_state state, struct error *err)
{
	if (w->description.state == state)
		return error_set(err, EALREADY, "the workspace \"%s\" is already %s",
				 w->config.name, named_value_name(workspace_state_names, state));
	TRY(freeze_update(w, state == WORKSPACE_PAUSED, err));
	w->description.state = state;
	return description_save(w->dir_fd, &w->description, err);
}

int control_pause(struct call *call, struct error *err)
{
	TRY(set_state(call->workspace, WORKSPACE_PAUSED, err));
	return call_succeed(call, err);
}

int control_resume(struct call *call, struct error *err)
{
	TRY(set_state(call->workspace, WORKSPACE_RUNNING, err));
	return call_succeed(call, err);
}

void control_set_expiry(struct workspace *w, int64_t ms)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	w->expiry_ms = ms > 0 ? clock_now_ms() + ms : 0;
	w->description.expires_at_ms = ms > 0 ? now.tv_sec * 1000 + now.tv_nsec / 1000000 + ms : 0;
}

void control_expire(struct workspace *w)
{
	struct error err;

	control_set_expiry(w, 0);
	/* One that cannot be paused must not go on running. */
	if (w->config.on_expiry != EXPIRY_PAUSE ||
	    (set_state(w, WORKSPACE_PAUSED, &err) < 0 &&
	     (err.code != EALREADY || description_save(w->dir_fd, &w->description, &err) < 0)))
		w->ending = true;
}

int control_update(struct call *call, struct error *err)
{
	struct workspace *w = call->workspace;

	if (call->args.expires_in_ms)
		control_set_expiry(w, call->args.expires_in_ms);
	w->config.on_expiry = call->args.on_expiry ?: w->config.on_expiry;
	if (call_has_key(call, "labels")) {
		struct arena old = w->labels_arena;

		w->labels_arena = call->arena;
		call->arena = old;
		w->description.labels = w->config.labels = call->args.labels;
	}
	TRY(description_save(w->dir_fd, &w->description, err));
	return call_succeed(call, err);
}

int control_network(struct call *call, struct error *err)
{
	struct workspace *w = call->workspace;
	struct sandbox_options options = w->config.sandbox;
	string_list kept = { 0 };

	/*
	 * A new secret would let a client have any variable of the supervisor sent to any host.
	 * `serve` names all that its options have, which may be more than are left.
	 */
	LIST_EACH(secret, call->args.secrets) {
		if (text_listed(&options.secrets, *secret))
			*LIST_PUSH(&call->arena, &kept) = *secret;
		else if (!w->config.owner)
			return error_set(err, EPERM,
					 "a secret can be kept or dropped, but not added; give it "
					 "to `workspace start`");
	}
	call->args.secrets = kept;
	call_put_network(call, &options);

	struct sandbox_network rules = sandbox_network_of(&options);
	TRY(sandbox_set_network(&w->sandbox, &rules, err));
	w->config.sandbox = options; /* which a fork of the workspace gets */

	struct arena old = w->rules_arena;
	w->rules_arena = call->arena;
	call->arena = old;
	return call_succeed(call, err);
}

int control_stop(struct call *call, struct error *err)
{
	struct workspace *w = call->workspace;

	(void)err;
	*LIST_PUSH(w->rt->arena, &w->stopper_fds) = fd_take(&call->fd);
	w->ending = true;
	return 0;
}
