/*
 * Plans the process that a launch executes: its environment, credentials, tuning and seccomp
 * filters.
 */
#include <inttypes.h>
#include <linux/sched.h>
#include <linux/seccomp.h>
#include <stdlib.h>
#include <sys/personality.h>

#include "base/number.h"
#include "base/text.h"
#include "plan/internal.h"
#include "seccomp/bundle.h"
#include "seccomp/notify.h"

static int compare_names(const char *a, const char *b)
{
	size_t length = strcspn(a, "=") + 1;
	return strncmp(a, b, length);
}

/* Orders pointers into an array of "NAME=value" by name, and then by position in the array. */
static int compare_slots(const void *left, const void *right)
{
	const char *const *a = *(const char *const *const *)left;
	const char *const *b = *(const char *const *const *)right;

	int order = compare_names(*a, *b);
	return order ? order : (a > b) - (a < b);
}

/* Copies `env`, keeping only the last value of each name.  getenv(3) would find the first. */
static string_list without_duplicates(struct arena *arena, const string_list *env)
{
	const char **copy = arena_copy(arena, env->items, env->count * sizeof(char *));
	const char ***sorted = arena_alloc(arena, env->count, sizeof(char **));
	string_list result = { 0 };

	for (size_t i = 0; i < env->count; i++)
		sorted[i] = &copy[i];
	qsort(sorted, env->count, sizeof(char **), compare_slots);
	for (size_t i = 1; i < env->count; i++)
		if (compare_names(*sorted[i - 1], *sorted[i]) == 0)
			*sorted[i - 1] = NULL;

	for (size_t i = 0; i < env->count; i++)
		if (copy[i])
			*LIST_PUSH(arena, &result) = copy[i];
	return result;
}

/*
 * Returns the bits of the capabilities in `names` that are in `possible`.  Any other gets a warning
 * and not an error, as the OCI specification requires.
 */
static uint64_t plan_cap_set(const struct planner *p, const char *set, const string_list *names,
			     uint64_t possible)
{
	string_list refused = { 0 };
	uint64_t bits = 0;

	LIST_EACH(name, *names) {
		uint64_t bit = creds_cap_bit(*name) & possible;
		bits |= bit;
		if (!bit)
			*LIST_PUSH(p->arena, &refused) = *name;
	}
	if (refused.count)
		*LIST_PUSH(p->arena, &p->plan->warnings) =
			arena_printf(p->arena, "process.capabilities.%s: cannot grant %s", set,
				     text_join(p->arena, refused.items, refused.count, " "));
	return bits;
}

static void plan_creds(const struct planner *p, const struct oci_process *process)
{
	const struct oci_capabilities *caps = process->capabilities;
	struct creds *creds = &p->plan->process.creds;

	*creds = (struct creds){
		.uid = process->user.uid,
		.gid = process->user.gid,
		.groups = process->user.additional_gids.items,
		.group_count = process->user.additional_gids.count,
	};
	if (!caps)
		return;

	bool has_user_namespace = (p->plan->created | p->plan->joined) & CLONE_NEWUSER;
	uint64_t held = has_user_namespace ? p->host->known_caps : p->host->held_caps;
	creds->bounding = plan_cap_set(p, "bounding", &caps->bounding, held);
	creds->permitted = plan_cap_set(p, "permitted", &caps->permitted, held);
	creds->effective = plan_cap_set(p, "effective", &caps->effective, creds->permitted);
	creds->inheritable = plan_cap_set(p, "inheritable", &caps->inheritable, creds->bounding);
	creds->ambient =
		plan_cap_set(p, "ambient", &caps->ambient, creds->permitted & creds->inheritable);
}

static int plan_cpu_set(struct arena *arena, const char *text, const cpu_set_t **out,
			struct error *err)
{
	if (!text)
		return 0;
	cpu_set_t *set = ARENA_NEW(arena, cpu_set_t);
	*out = set;
	return number_parse_set(text, set, err) < 0 ? error_wrap(err, "process.execCPUAffinity") :
						      0;
}

static void plan_scheduler(const struct planner *p, const struct oci_scheduler *asked)
{
	struct tuning_scheduler *scheduler = ARENA_NEW(p->arena, struct tuning_scheduler);

	*scheduler = (struct tuning_scheduler){
		.size = sizeof *scheduler,
		.policy = asked->policy,
		.flags = asked->flags,
		.nice = asked->nice,
		.priority = (uint32_t)asked->priority,
		.runtime = asked->runtime,
		.deadline = asked->deadline,
		.period = asked->period,
	};
	p->plan->process.scheduler = scheduler;
}

static int plan_memory_policy(const struct planner *p, const struct oci_memory_policy *asked,
			      struct error *err)
{
	struct tuning_memory_policy *policy = ARENA_NEW(p->arena, struct tuning_memory_policy);

	policy->mode = (int)(asked->mode | asked->flags);
	if (asked->nodes && number_parse_set(asked->nodes, &policy->nodes, err) < 0)
		return error_wrap(err, "linux.memoryPolicy.nodes");
	p->plan->process.memory_policy = policy;
	return 0;
}

static int plan_tuning(const struct planner *p, const struct oci_process *process,
		       struct error *err)
{
	const struct oci_linux *os = &p->config->os;
	struct plan_process *out = &p->plan->process;

	LIST_EACH(limit, process->rlimits)
		*LIST_PUSH(p->arena, &out->rlimits) = (struct tuning_rlimit){
			named_value_name(oci_rlimit_names, limit->type),
			(int)limit->type,
			{ limit->soft, limit->hard },
		};
	if (process->oom_score_adj.set && process->oom_score_adj.value != p->host->oom_score_adj)
		out->oom_score_adj =
			arena_printf(p->arena, "%" PRId64, process->oom_score_adj.value);
	if (process->scheduler)
		plan_scheduler(p, process->scheduler);
	if (process->io_priority) {
		out->io_class = (int)process->io_priority->io_class;
		out->io_level = process->io_priority->priority;
	}
	if (os->personality || p->options->fixed_addresses) {
		unsigned long domain =
			os->personality ? os->personality->domain : ADDR_NO_RANDOMIZE;
		out->personality = arena_copy(p->arena, &domain, sizeof domain);
	}
	if (os->memory_policy)
		TRY(plan_memory_policy(p, os->memory_policy, err));
	out->final_cpus = p->options->cpus;
	if (!p->plan->exec)
		return 0;
	TRY(plan_cpu_set(p->arena, process->exec_cpu_affinity.initial, &out->initial_cpus, err));
	return plan_cpu_set(p->arena, process->exec_cpu_affinity.final, &out->final_cpus, err);
}

static int plan_bundle_filter(const struct oci_seccomp *seccomp, struct filter *filter,
			      struct error *err)
{
	/* Drop TSYNC: the process has one thread, and the flag would rule out a listener. */
	filter->flags = seccomp->flags & (SECCOMP_FILTER_FLAG_LOG | SECCOMP_FILTER_FLAG_SPEC_ALLOW);
	if (!filter_notifies(seccomp))
		return 0;

	if (!seccomp->listener_path)
		return error_set(err, EINVAL,
				 "linux.seccomp: SCMP_ACT_NOTIFY needs a listenerPath");
	if (!filter_always_allows(seccomp, "sendmsg") || !filter_always_allows(seccomp, "recvmsg"))
		return error_set(
			err, EINVAL,
			"linux.seccomp: with SCMP_ACT_NOTIFY, allow sendmsg and recvmsg, by "
			"which the listener reaches its agent");
	filter->flags = (seccomp->flags & ~(uint32_t)SECCOMP_FILTER_FLAG_TSYNC) |
			SECCOMP_FILTER_FLAG_NEW_LISTENER;
	return 0;
}

/*
 * Plans filters that report refused system calls to the monitor.  The two filters are joined into
 * one where possible: if they stay separate, the bundle's refusals take precedence and are not
 * counted.
 */
static void plan_monitored_filters(const struct planner *p, const struct filter *bundle)
{
	static const struct sock_filter allow_all = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
	const struct oci_seccomp *seccomp = p->config->os.seccomp;
	struct filter builtin = p->profile->hardened ? filter_notifying[p->profile->allow] :
						       (struct filter){ &allow_all, 1 };
	struct plan_process *out = &p->plan->process;

	if (p->options->old_monitor || !profile_limit(p->profile, LIMIT_DISK, 0 /* asked */))
		builtin = filter_without_check(p->arena, &builtin, FILTER_CHECK_DISK);
	if (p->options->old_monitor)
		builtin = filter_without_check(p->arena, &builtin, FILTER_CHECK_AIO);
	/*
	 * A joined filter has one set of flags, cannot have rules that kill (see filter_join()),
	 * and must allow the sendmsg() that passes its listener to the monitor.
	 */
	if (seccomp && bundle->length && !bundle->flags && !filter_kills(seccomp) &&
	    filter_always_allows(seccomp, "sendmsg"))
		out->filters[0] = filter_join(p->arena, &builtin, bundle);
	if (!out->filters[0].length) {
		out->filters[0] = builtin;
		out->filters[1] = *bundle;
	}
	out->filters[0].flags = SECCOMP_FILTER_FLAG_NEW_LISTENER;
	out->notifies_monitor = true;
}

static int plan_filters(const struct planner *p, struct error *err)
{
	const struct oci_seccomp *seccomp = p->config->os.seccomp;
	struct filter builtin = { 0 }, bundle = p->options->filter;

	if (p->profile->hardened)
		builtin = filter_builtin[p->profile->allow];
	if (seccomp)
		TRY(plan_bundle_filter(seccomp, &bundle, err));

	/* A process can have only one seccomp listener, and the bundle's agent has priority. */
	if ((builtin.length || p->options->guards_set_id) && p->options->monitored &&
	    !(bundle.flags & SECCOMP_FILTER_FLAG_NEW_LISTENER)) {
		plan_monitored_filters(p, &bundle);
		return 0;
	}

	/*
	 * The stricter action wins in either order, but between two errnos the later filter wins.
	 * The built-in filter's errnos are chosen so that programs fall back to other calls, so it
	 * is loaded last, unless the bundle's filter would forbid loading it.
	 */
	bool builtin_last = !seccomp || filter_always_allows(seccomp, "seccomp");
	p->plan->process.filters[0] = builtin_last ? bundle : builtin;
	p->plan->process.filters[1] = builtin_last ? builtin : bundle;
	return 0;
}

/* Returns the process's environment, followed by the variables of the service manager. */
static string_list with_service_variables(const struct planner *p, string_list env)
{
	const struct plan_options *options = p->options;

	env.capacity = 0;
	if (options->listen_fds)
		*LIST_PUSH(p->arena, &env) =
			arena_printf(p->arena, "LISTEN_FDS=%d", options->listen_fds);
	if (options->listen_fds && options->listen_names)
		*LIST_PUSH(p->arena, &env) =
			arena_printf(p->arena, "LISTEN_FDNAMES=%s", options->listen_names);
	if (options->notify_dir && p->profile->isolation == ISOLATION_PROCESS)
		*LIST_PUSH(p->arena, &env) = "NOTIFY_SOCKET=" PLAN_NOTIFY_DIR "/" PLAN_NOTIFY_NAME;
	return env;
}

int plan_process(const struct planner *p, const struct oci_process *process, struct error *err)
{
	struct plan_process *out = &p->plan->process;

	LIST_EACH(arg, process->args)
		*LIST_PUSH(p->arena, &out->args) = *arg;
	string_list env = with_service_variables(p, process->env);
	out->env = without_duplicates(p->arena, &env);
	out->cwd = process->cwd;
	out->terminal = process->terminal;
	out->console_size.ws_row = (unsigned short)process->console_size.height;
	out->console_size.ws_col = (unsigned short)process->console_size.width;
	out->umask = process->user.umask.set ? process->user.umask.value : 022;
	out->no_new_privs = process->no_new_privileges;
	out->preserved_fds = p->options->listen_fds + p->options->preserved_fds;
	out->socket_activated = p->options->listen_fds;
	out->new_keyring = !p->options->no_new_keyring;
	out->drop_priority = p->profile->hardened;
	out->disable_ksm = p->profile->hardened;
	out->core_scheduling = p->profile->tenant_controls & TENANT_CORES;
	out->limit_speculation = p->profile->tenant_controls & TENANT_SPECULATION;
	out->labels.selinux = process->selinux_label;
	if (!text_equal(process->apparmor_profile, "unconfined"))
		out->labels.apparmor = process->apparmor_profile;

	plan_creds(p, process);
	TRY(plan_tuning(p, process, err));
	return plan_filters(p, err);
}
