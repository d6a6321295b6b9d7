#include "doctor/doctor.h"

#include <fcntl.h>
#include <linux/seccomp.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/utsname.h>

#include "base/cleanup.h"
#include "base/text.h"
#include "doctor/trial.h"
#include "isolation/isolation.h"
#include "kernel/apparmor.h"
#include "kernel/namespace.h"
#include "kernel/netlink.h"
#include "kernel/process.h"
#include "kernel/selinux.h"
#include "kernel/userns.h"
#include "launch/gateway.h"
#include "plan/build.h"

enum { OLDEST_MAJOR = 5, OLDEST_MINOR = 14 };

struct doctor {
	const struct runtime *rt;
	struct profile profile;
	struct cgroup_layout layout;
	bool systemd;        /* create cgroups through the systemd driver */
	const char *detail;  /* set by each check, and shown only if that check passes */
	uint64_t timeout_ms; /* of each trial (see trial.h); 0 for none */
	/* The limits of a trial: its timeout, and "none" for each limit whose check has failed. */
	const char *trial_limits[LIMIT_KINDS];
};

typedef int check_function(struct doctor *d, struct error *err);

static int check_kernel(struct doctor *d, struct error *err)
{
	struct utsname names;
	char *rest;

	uname(&names);
	long major = strtol(names.release, &rest, 10);
	long minor = *rest ? strtol(rest + 1, NULL, 10) : 0; /* after the dot */
	d->detail = arena_printf(d->rt->arena, "Linux %s", names.release);
	if (major > OLDEST_MAJOR || (major == OLDEST_MAJOR && minor >= OLDEST_MINOR))
		return 0;
	return error_set(err, ENOTSUP, "%s is too old; upgrade to %d.%d or later", d->detail,
			 OLDEST_MAJOR, OLDEST_MINOR);
}

static int check_policy(struct doctor *d, struct error *err)
{
	TRY(runtime_profile(d->rt, &(pair_list){ 0 }, &d->profile, err));
	d->detail = arena_printf(d->rt->arena, "profile %s, with %s", d->profile.name,
				 runtime_policy_path(d->rt) ?: "no policy file");
	if (!d->profile.hardened)
		return error_set(err, EPERM, "%s, hardens nothing; use strict or build", d->detail);
	return 0;
}

/* Runs a check that changes its own process in a child process.  Only `err` comes back. */
static int in_child(struct doctor *d, check_function *run, struct error *err)
{
	struct error *shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE,
				    MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (shared == MAP_FAILED)
		return error_sys(err, "share memory");

	AUTO_FD int pidfd = -1;
	pid_t pid = process_fork(0, -1 /* cgroup_fd */, &pidfd, err);
	if (pid == 0)
		_exit(run(d, shared) < 0 ? 1 : 0);

	int status = pid < 0 ? -1 : process_reap(pidfd, err);
	if (status > 0)
		error_set(err, shared->code, "%s", *shared->text ? shared->text : "it crashed");
	munmap(shared, sizeof *shared);
	return status == 0 ? 0 : -err->code;
}

static int enter_user_namespace(struct doctor *d, struct error *err)
{
	(void)d;
	return userns_enter_usable(err);
}

static int enter_namespaces(struct doctor *d, struct error *err)
{
	if (geteuid() != 0)
		TRY(enter_user_namespace(d, err));
	TRY(namespace_unshare(CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWUTS |
				      CLONE_NEWNET | CLONE_NEWCGROUP,
			      err));
	AUTO_FD int fd = netlink_open(err);
	return fd < 0 ? fd : netlink_loopback_up(fd, err);
}

static int load_seccomp_filter(struct doctor *d, struct error *err)
{
	(void)d;
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 || filter_load(filter_builtin, err) < 0)
		return error_set(err, ENOTSUP,
				 "no filter loads; use a kernel with CONFIG_SECCOMP_FILTER");
	/* This call succeeds unless the filter refuses it. */
	if (personality(ADDR_NO_RANDOMIZE) >= 0 || errno != EPERM)
		return error_set(err, ENOTSUP,
				 "a filter loads and refuses nothing; use another kernel");
	return 0;
}

static int check_namespaces(struct doctor *d, struct error *err)
{
	d->detail = "mount, pid, ipc, uts, cgroup, and network with only loopback";
	return in_child(d, enter_namespaces, err);
}

static int check_user_namespace(struct doctor *d, struct error *err)
{
	d->detail = "available, for rootless containers and idmapped binds";
	return in_child(d, enter_user_namespace, err);
}

static int check_seccomp(struct doctor *d, struct error *err)
{
	d->detail = "the allow-list loads and refuses calls";
	return in_child(d, load_seccomp_filter, err);
}

static int attach_device_filter(const struct cgroup *cgroup, struct error *err)
{
	TRY(cgroup_require(cgroup, err));
	AUTO_FD int cgroup_fd = cgroup_open(cgroup, NULL /* below */, err);
	AUTO_FD int program_fd =
		cgroup_fd < 0 ? cgroup_fd :
				devices_load(&(device_rules){ 0 }, NULL /* hint_dir */, err);
	return program_fd < 0 ? program_fd : devices_attach(cgroup_fd, program_fd, err);
}

/* Creates a cgroup as a container would, calls `use` with it, and removes it. */
static int with_cgroup(struct doctor *d, const struct oci_resources *resources,
		       int (*use)(const struct cgroup *, struct error *), struct error *err)
{
	struct arena *arena = d->rt->arena;
	struct cgroup_request request = { arena_printf(arena, "sbx-doctor-%d", getpid()),
					  .rootless = d->rt->rootless, .systemd = d->systemd };
	struct cgroup cgroup;

	TRY(cgroup_layout_probe(arena, &d->layout, err));
	TRY(plan_resources(arena, resources, &d->layout, false /* updating */, &request.settings,
			   err));
	TRY(cgroup_plan(arena, &d->layout, &request, &cgroup, err));
	d->detail = "through cgroup v2";
	if (request.settings.count && request.settings.items[0].v1)
		d->detail = "through cgroup v1, on a hybrid host";
	else if (cgroup.scope)
		d->detail = cgroup.scope->manager ? "through a scope of the user's systemd" :
						    "through a scope of the system's systemd";

	int result = cgroup_create(&cgroup, &request.settings, err);
	if (result == 0)
		result = cgroup_apply_late(&cgroup, &request.settings, err);
	if (result == 0)
		result = use(&cgroup, err);
	cgroup_destroy(&cgroup, &(struct error){ 0 });
	return result;
}

static int check_cgroup(struct doctor *d, struct error *err)
{
	return with_cgroup(d, &(struct oci_resources){ 0 }, cgroup_require, err);
}

static int check_memory(struct doctor *d, struct error *err)
{
	struct opt_i64 size = { true, 512 << 20 };
	/* `swap` is the limit on memory and swap together, so the same size allows no swap. */
	return with_cgroup(d, &(struct oci_resources){ .memory = { .limit = size, .swap = size } },
			   cgroup_require, err);
}

static int check_cpus(struct doctor *d, struct error *err)
{
	return with_cgroup(d, &(struct oci_resources){ .cpu.quota = { true, 10000 } },
			   cgroup_require, err);
}

static int check_pids(struct doctor *d, struct error *err)
{
	return with_cgroup(d, &(struct oci_resources){ .pids.limit = { true, 512 } },
			   cgroup_require, err);
}

static int check_devices(struct doctor *d, struct error *err)
{
	if (d->rt->rootless)
		return error_set(
			err, EPERM,
			"without root only the nodes' own permissions hold; run as root for a "
			"filter too");
	return with_cgroup(d, &(struct oci_resources){ 0 }, attach_device_filter, err);
}

static int check_systemd(struct doctor *d, struct error *err)
{
	d->systemd = true;
	int result = check_cgroup(d, err);
	d->systemd = d->rt->systemd_cgroup;
	return result;
}

static int check_network_allow_list(struct doctor *d, struct error *err)
{
	d->detail = "the gateway starts, and its nftables rules load";
	return gateway_check_host(d->rt->arena, &d->profile.egress, err);
}

static int check_apparmor(struct doctor *d, struct error *err)
{
	d->detail = "the bundle's profile if it is enforced, else " APPARMOR_OWN_PROFILE;
	if (lsm_apparmor_enabled())
		return apparmor_ensure_loaded(APPARMOR_OWN_PROFILE, err);
	return error_set(
		err, ENOTSUP,
		"not enabled on this host; boot with apparmor=1 security=apparmor, unless it "
		"uses SELinux");
}

static int check_selinux(struct doctor *d, struct error *err)
{
	const char *process, *files;

	d->detail =
		"the bundle's label if it confines, else the container type with its own categories";
	if (!lsm_selinux_enabled())
		return error_set(
			err, ENOTSUP,
			"not enabled on this host; install a policy and boot with security=selinux, "
			"unless it uses AppArmor");
	TRY(selinux_container_contexts(d->rt->arena, "s0:c0,c1", &process, &files, err));
	return selinux_check_enforced(process, err);
}

/*
 * Runs a workload at `level`, if its backend is installed.  The selected profile may rule out
 * levels other than its own, so those are tried under the profile strict.
 */
static int check_level(struct doctor *d, enum isolation level, struct error *err)
{
	struct runtime rt = *d->rt;
	struct profile profile;

	if (level != ISOLATION_PROCESS)
		TRY(isolation_probe(rt.arena, level, &d->detail, err));
	if (level != d->profile.isolation)
		rt.profile_name = "strict";
	TRY(runtime_profile(&rt, &(pair_list){ 0 }, &profile, err));

	/* A sandbox refuses a timeout above the profile's maximum. */
	uint64_t max = profile.max_limits.of[LIMIT_TIMEOUT];
	d->trial_limits[LIMIT_TIMEOUT] =
		limit_text(rt.arena, LIMIT_TIMEOUT, limit_lower(d->timeout_ms, max));
	return trial_run(&rt, level, d->trial_limits, err);
}

static int check_process(struct doctor *d, struct error *err)
{
	d->detail = "a sandbox starts, and runs a program";
	return check_level(d, ISOLATION_PROCESS, err);
}

static int check_gvisor(struct doctor *d, struct error *err)
{
	return check_level(d, ISOLATION_GVISOR, err);
}

static int check_microvm(struct doctor *d, struct error *err)
{
	return check_level(d, ISOLATION_MICROVM, err);
}

static int check_wasm(struct doctor *d, struct error *err)
{
	return check_level(d, ISOLATION_WASM, err);
}

/* When a check is required, which means that containers do not start unless it passes. */
enum required_when {
	ALWAYS,
	NEVER,
	IF_ROOT,
	IF_ROOTLESS,
	IF_LIMIT_SET,
	IF_NETWORK_ALLOWED,
	IF_SYSTEMD_DRIVER,
	IF_APPARMOR_ENABLED,
	IF_SELINUX_ENFORCING,
	IF_LEVEL_SELECTED,
};

static const struct check {
	const char *name;
	check_function *run;
	enum required_when required;
	enum limit limit;     /* for IF_LIMIT_SET */
	enum isolation level; /* for IF_LEVEL_SELECTED */
} checks[] = {
	{ "kernel", check_kernel, ALWAYS },
	{ "policy", check_policy, ALWAYS },
	{ "namespaces", check_namespaces, ALWAYS },
	{ "user-namespaces", check_user_namespace, IF_ROOTLESS },
	{ "seccomp", check_seccomp, ALWAYS },
	{ "cgroup", check_cgroup, IF_ROOT },
	{ "memory-limit", check_memory, IF_LIMIT_SET, LIMIT_MEMORY },
	{ "cpu-limit", check_cpus, IF_LIMIT_SET, LIMIT_CPUS },
	{ "pids-limit", check_pids, IF_LIMIT_SET, LIMIT_PIDS },
	{ "device-filter", check_devices, IF_ROOT },
	{ "allow-lists", check_network_allow_list, IF_NETWORK_ALLOWED },
	{ "systemd-driver", check_systemd, IF_SYSTEMD_DRIVER },
	{ "apparmor", check_apparmor, IF_APPARMOR_ENABLED },
	{ "selinux", check_selinux, IF_SELINUX_ENFORCING },
	{ "process", check_process, IF_LEVEL_SELECTED, .level = ISOLATION_PROCESS },
	{ "gvisor", check_gvisor, IF_LEVEL_SELECTED, .level = ISOLATION_GVISOR },
	{ "microvm", check_microvm, IF_LEVEL_SELECTED, .level = ISOLATION_MICROVM },
	{ "wasm", check_wasm, IF_LEVEL_SELECTED, .level = ISOLATION_WASM },
};

static bool is_required(const struct doctor *d, const struct check *check)
{
	switch (check->required) {
	case IF_ROOT:
		return !d->rt->rootless;
	case IF_ROOTLESS:
		return d->rt->rootless;
	case IF_LIMIT_SET:
		return profile_limit(&d->profile, check->limit, 0);
	case IF_NETWORK_ALLOWED:
		return egress_allows_any(&d->profile.egress);
	case IF_SYSTEMD_DRIVER:
		return d->rt->systemd_cgroup;
	case IF_APPARMOR_ENABLED:
		return lsm_apparmor_enabled();
	case IF_SELINUX_ENFORCING:
		return selinux_is_enforcing();
	case IF_LEVEL_SELECTED:
		return d->profile.isolation == check->level;
	default:
		return check->required == ALWAYS;
	}
}

void doctor_run_checks(const struct runtime *rt, uint64_t timeout_ms, findings *out)
{
	struct doctor d = { rt, *profile_builtin("strict"), .systemd = rt->systemd_cgroup };

	d.timeout_ms = timeout_ms;
	ARRAY_EACH(check, checks) {
		struct finding *finding = LIST_PUSH(rt->arena, out);
		struct error err;

		finding->name = check->name;
		finding->passed = check->run(&d, &err) == 0;
		finding->required = is_required(&d, check);
		finding->detail = d.detail;
		if (finding->passed)
			continue;

		if (check->required == IF_LIMIT_SET)
			d.trial_limits[check->limit] = "none";
		if (err.kind == ERROR_NO_DELEGATION)
			error_add(&err, "to run without limits, set memory, cpus and pids to "
					"\"none\" in the profile's \"limits\"");

		/* Split the error, which has the form "cause; fix". */
		const char *end = strstr(err.text, "; ") ?: strchr(err.text, '\0');
		finding->detail = arena_copy_text(rt->arena, err.text, (size_t)(end - err.text));
		finding->fix = *end ? arena_printf(rt->arena, "%s", end + 2) :
				      "no fix is known for this error";
	}
}
