/*
 * Creating a container: recording it, making its cgroup, and starting its processes.  Those are
 * init, the first process inside; the monitor, which enforces limits from outside; and the gateway,
 * which makes the connections that a network allow-list permits.
 */
#include <fcntl.h>
#include <sys/random.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "cgroup/scope.h"
#include "container/handle.h"
#include "container/internal.h"
#include "kernel/relay.h"
#include "kernel/unixsock.h"
#include "launch/gateway.h"
#include "launch/opener.h"
#include "prepare/labels.h"
#include "prepare/pod.h"
#include "protocol/message.h"
#include "state/idrange.h"
#include "state/store.h"

enum { ORPHAN_LOCK_TIMEOUT_MS = 2000 };

static int place_cgroup(struct container *c, const struct preparation *prep, struct error *err)
{
	const char *asked = prep->config.os.cgroups_path;
	uint32_t salt = 0;

	/* The default name has a random part, since another --root may have the same id. */
	if (!asked && getrandom(&salt, sizeof salt, GRND_INSECURE) < 0)
		return error_sys(err, "name the cgroup");

	struct cgroup_request request = {
		.path = asked ?: arena_printf(c->rt->arena, "sbx-%.128s-%08x", c->id, salt),
		.settings = prep->plan.settings,
		.path_from_bundle = asked,
		.rootless = c->rt->rootless,
		.systemd = c->rt->systemd_cgroup,
	};
	return cgroup_plan(c->rt->arena, &prep->cgroups, &request, &c->record.cgroup, err);
}

/* Writes state.json, which names all that is about to be made. */
static int save_record(struct container_handle *h, struct error *err)
{
	const struct preparation *prep = h->prep;
	const struct plan *plan = &prep->plan;
	struct container *c = &h->container;
	char *created = arena_alloc(c->rt->arena, 1, CLOCK_STAMP_SIZE);

	clock_stamp(created);
	c->record = (struct record){
		.protocol = PROTOCOL_VERSION,
		.bundle = prep->bundle,
		.created = created,
		.owner = geteuid(),
		.profile = prep->profile,
		.config = prep->config,
		.first_id = prep->first_id,
		.claim_owner = prep->claim_owner,
		.foreground = !h->attachment.detach,
		.transient = !h->attachment.detach && !h->keep,
		.monitored = prep->options.monitored,
		.no_new_keyring = prep->options.no_new_keyring,
		.chrooted = !plan->rootfs.pivot,
	};
	if (!((plan->created | plan->joined) & CLONE_NEWNS)) {
		c->record.covered_mount = mount_id(AT_FDCWD, plan->rootfs.path);
		if (!c->record.covered_mount)
			return error_sys(err, "root.path: open %s", plan->rootfs.path);
	}
	TRY(place_cgroup(c, prep, err));
	if (c->rt->systemd_cgroup && c->record.cgroup.scope)
		TRY(scope_properties_select(h->prep, c->record.cgroup.scope, err));
	return record_save(c->rt->arena, c->dir_fd, &c->record, err);
}

static int plan_and_record(struct container_handle *h, struct error *err)
{
	struct preparation *prep = h->prep;
	struct container *c = &h->container;

	if (prep->profile.tenant_controls & TENANT_USERS) {
		prep->claim_owner = container_path(c, err);
		if (!prep->claim_owner)
			return -err->code;
	}
	pod_exempt_pause_container(c->id, prep);
	prep->options.monitored |= monitor_is_needed(&prep->profile) || h->attachment.capture_fds;
	if (h->notify_socket) {
		const char *state_dir = container_path(c, err);
		if (!state_dir)
			return -err->code;
		prep->options.notify_dir = arena_printf(c->rt->arena, "%s/" NOTIFY_DIR, state_dir);
	}
	TRY(prepare_plan(c->rt, prep, err));
	TRY(pod_check_network_rules(c->rt, prep, err));
	TRY(attachment_check(&h->attachment, &prep->plan.process, err));
	return save_record(h, err);
}

/* The directory is made before planning claims a range of ids, so `delete` can find that claim. */
int handle_reserve(struct container_handle *h, const struct runtime *rt, const char *id,
		   struct error *err)
{
	struct container *c = &h->container;
	struct error later;

	c->rt = rt;
	c->id = id;
	if (h->attachment.relay_signals)
		relay_hold_signals();
	TRY(store_check_id(id, err));
	TRY(c->root_fd = file_open_private_dir(rt->root, err));
	TRY(c->dir_fd = store_claim(c->root_fd, id, err));

	int result = plan_and_record(h, err);
	h->exists = result == 0;
	/*
	 * If the id range cannot be released, keep the directory, so that `delete` can try again.
	 */
	if (result < 0 &&
	    idrange_release(rt->shared_dir, h->prep->claim_owner, h->prep->first_id, &later) == 0)
		store_remove(c->root_fd, id, c->dir_fd, &later);
	return result;
}

int handle_create_host_resources(struct container_handle *h, struct error *err)
{
	const struct preparation *prep = h->prep;
	struct container *c = &h->container;
	struct launch *launch = &h->launch;
	struct run_limits limits = monitor_limits(&c->record.profile);

	container_fill_launch(c, launch);
	launch->plan = &prep->plan;
	launch->namespaces = &prep->namespaces;
	launch->foreground = !h->attachment.detach;

	if (limits.cpu_time_ms && cgroup_require(&c->record.cgroup, err) < 0)
		return error_wrap(err, "limit CPU time");
	if (prep->options.separate_start)
		TRY(launch->start_fd = unixsock_listen(c->dir_fd, CONTAINER_START_SOCKET,
						       SOCK_SEQPACKET, err));
	if (c->record.owner != 0 &&
	    (prep->options.separate_start || prep->plan.reaper || prep->plan.jail))
		TRY(launch->opener_fd = opener_listen(c->dir_fd, err));
	if (prep->options.notify_dir && !prep->plan.jail)
		TRY(notify_make_dir(c->dir_fd, err));
	TRY(attachment_open_streams(&h->attachment, limits.output, &h->monitor.output, launch,
				    err));
	if (c->record.monitored)
		TRY(launch->monitor_fd = monitor_prepare(&h->monitor, c->dir_fd, err));
	TRY(labels_claim(c->rt, c->id, prep, err));
	TRY(scope_move_caller(&c->record.cgroup, err));
	return cgroup_create(&c->record.cgroup, &prep->plan.settings, err);
}

/* Removes the container from within its monitor: see struct monitor_config. */
static void remove_orphan(void *container, int dir_fd)
{
	struct container *c = container;
	struct error ignored;

	c->dir_fd = dir_fd;
	c->root_fd = openat(dir_fd, "..", O_RDONLY | O_CLOEXEC);
	c->pidfd = -1;
	if (store_lock(dir_fd, ORPHAN_LOCK_TIMEOUT_MS, &ignored) == 0)
		container_destroy(c, &ignored);
}

static int start_monitor(struct container_handle *h, struct error *err)
{
	struct container *c = &h->container;
	struct monitor_config config = {
		.arena = c->rt->arena,
		.cgroup = &c->record.cgroup,
		.filter = &h->prep->plan.process.filters[0],
		.bundle_filter = &h->prep->options.filter,
		.moves_cpus = h->prep->options.movable,
		.hardened = c->record.profile.hardened,
		.has_nested = h->prep->options.nested_ids.end,
		.idle = h->prep->plan.idle && !h->prep->plan.jail, /* a backend is never at rest */
		.chmod_user = h->prep->options.guards_set_id && !h->prep->plan.jail ?
				      &h->prep->plan.process.creds :
				      NULL,
		.limits = monitor_limits(&c->record.profile),
		.init_pid = h->launch.pid,
		.init_pidfd = h->launch.pidfd,
		.dir_fd = c->dir_fd,
		.foreground = !h->attachment.detach,
		.gateway = h->prep->plan.gateway || h->prep->plan.late_gateway ||
			   pod_shares_gateway(h->prep),
		.shared_dir = c->rt->shared_dir,
		.id = c->id,
		.profile = c->record.profile.name,
		.created = c->record.created,
		.digest = h->digest,
		.no_report = h->no_report,
		.remove_orphan = h->keep ? NULL : remove_orphan,
		.context = c,
	};

	return c->record.monitored ? monitor_start(&h->monitor, &config, err) : 0;
}

/*
 * Returns the file that the engine binds on /etc/resolv.conf, or NULL.  The gateway reads the
 * search domains from that file.
 */
static const char *resolver_config(const struct oci_config *config)
{
	const char *path = NULL;

	LIST_EACH(mount, config->mounts)
		if (text_equal(mount->destination, "/etc/resolv.conf") && oci_mount_is_bind(mount))
			path = mount->source;
	return path;
}

static struct gateway_args args_for_gateway(const struct container_handle *h,
					    const struct egress *egress)
{
	/* A scratch root means a sandbox, whose gateway no other container may join. */
	return (struct gateway_args){ egress,
				      resolver_config(&h->prep->config),
				      h->launch.network_fd,
				      h->launch.pidfd,
				      h->monitor.events_fd,
				      h->prep->options.scratch_root ? -1 : h->container.dir_fd,
				      h->broker.gateway_fd < 0 ? NULL : &h->broker.gateway_fd };
}

static int start_gateway(struct container_handle *h, const struct egress *egress, struct error *err)
{
	struct gateway_args args = args_for_gateway(h, egress);

	if (gateway_start(h->container.rt->arena, &args, &h->gateway, err) < 0)
		return error_wrap(err, "enforce the network's rules");
	fd_drop(&h->monitor.events_fd);
	fd_drop(&h->broker.gateway_fd);
	return 0;
}

int handle_set_network(struct container_handle *h, const struct egress *egress, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct gateway_args args = args_for_gateway(h, egress);

	if (h->gateway.pidfd >= 0)
		return gateway_change(&arena, &args, &h->gateway, err) < 0 ?
			       error_wrap(err, "change the network's rules") :
			       0;
	if (!egress_allows_any(egress))
		return 0;
	if (!h->prep->plan.late_gateway || h->monitor.events_fd < 0)
		return error_set(err, ENOTSUP,
				 "it was started with no network, and cannot get one; start it "
				 "with --allow, after which its rules can be changed");
	if (start_gateway(h, egress, err) == 0)
		return 0;
	gateway_reap(&h->gateway);
	return -err->code;
}

static int join_gateway(struct container_handle *h, struct error *err)
{
	AUTO_FD int events_fd = fd_take(&h->monitor.events_fd);
	AUTO_FD int sibling_fd = pod_open_sibling(h->container.rt, h->prep, err);
	struct gateway_args args = { .init_pidfd = h->launch.pidfd,
				     .events_fd = events_fd,
				     .dir_fd = h->container.dir_fd };

	if (sibling_fd < 0 || gateway_join(sibling_fd, &args, err) < 0)
		return error_wrap(err, "enforce the network's rules");
	return 0;
}

/* Writes init.json. */
static int save_init(struct container_handle *h, struct error *err)
{
	struct container *c = &h->container;

	c->init = (struct record_init){
		.pid = h->launch.pid,
		.sealed_network = h->launch.sealed_network,
		.sealed_fd = h->launch.sealed_fd,
		.asked_network = h->prep->asked_network,
		.cgroup = c->record.cgroup,
	};
	return container_save_init(c, h->launch.pidfd, err);
}

/* The monitor is forked while init is busy with its namespaces and mounts. */
static int launch_init(struct container_handle *h, struct error *err)
{
	TRY(handle_set_up_broker(h, err));
	TRY(handle_create_host_resources(h, err));
	TRY(launch_begin(&h->launch, err));
	TRY(start_monitor(h, err));
	TRY(launch_prepare(&h->launch, err));
	if (h->prep->plan.gateway)
		TRY(start_gateway(h, &h->prep->profile.egress, err));
	else if (pod_shares_gateway(h->prep))
		TRY(join_gateway(h, err));
	TRY(save_init(h, err));
	return attachment_deliver(&h->attachment, &h->launch, err);
}

int handle_create(struct container_handle *h, const struct runtime *rt, const char *id,
		  struct error *err)
{
	TRY(handle_reserve(h, rt, id, err));
	return launch_init(h, err) < 0 ? handle_abort(h, err) : 0;
}

int handle_adopt(struct container_handle *h, struct error *err)
{
	if (h->container.record.monitored)
		TRY(message_send(CHANNEL(h->launch.monitor_fd), MESSAGE_STARTED, 0, -1 /* no fd */,
				 err));
	TRY(start_monitor(h, err));
	TRY(save_init(h, err));
	store_unlock(h->container.dir_fd);
	TRY(attachment_deliver(&h->attachment, &h->launch, err));
	prepare_log(h->container.id, &h->prep->hardener, &h->prep->plan);
	return 0;
}
