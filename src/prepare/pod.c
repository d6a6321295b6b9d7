#include "prepare/pod.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/text.h"
#include "kernel/process.h"
#include "state/record.h"
#include "state/store.h"

/* An image can set any annotation, but cannot know the id that its container will get. */
void pod_exempt_pause_container(const char *id, struct preparation *prep)
{
	static const char pod_ids[] = "io.kubernetes.cri.sandbox-id io.kubernetes.cri-o.SandboxID";

	LIST_EACH(annotation, prep->config.annotations)
		if (text_equal(annotation->value, id) && text_has_word(pod_ids, annotation->key))
			prep->profile.limits.of[LIMIT_TIMEOUT] =
				prep->profile.max_limits.of[LIMIT_TIMEOUT] = 0;
}

/* Returns whether init is alive.  If not, its namespace's inode number may have been reused. */
static bool is_alive(const struct record_init *init)
{
	AUTO_FD int pidfd = process_find(init->pid, init->start_time, &(struct error){ 0 });
	return pidfd >= 0;
}

static bool take_if_sealed(struct arena *arena, const struct record_init *init, const char *file,
			   struct namespace_set *set)
{
	struct stat st;

	AUTO_FD int fd =
		open(arena_printf(arena, "/proc/%d/%s", init->pid, file), O_PATH | O_CLOEXEC);
	return fd >= 0 && fstat(fd, &st) == 0 && st.st_ino == init->sealed_network &&
	       mount_magic(fd) == NSFS_MAGIC && is_alive(init) &&
	       namespace_add(set, CLONE_NEWNET, arena_printf(arena, "/proc/self/fd/%d", fd),
			     &(struct error){ 0 }) == 0;
}

/*
 * Adds init's sealed network to `set`.  Until it is started, init is in the decoy namespace (see
 * launch/network.c), and holds the sealed network as a descriptor.
 */
static bool take_sealed(struct arena *arena, const struct record_init *init,
			struct namespace_set *set)
{
	return take_if_sealed(arena, init, arena_printf(arena, "fd/%d", init->sealed_fd), set) ||
	       take_if_sealed(arena, init, "ns/net", set);
}

bool pod_find_network(const struct runtime *rt, const char *path, struct preparation *prep)
{
	AUTO_ARENA struct arena arena = { 0 };
	uint64_t inode = namespace_inode(&prep->namespaces, CLONE_NEWNET);
	string_list ids = { 0 };
	struct error ignored;

	/*
	 * Record the path too: the runtime does not hold this namespace open, so its inode number
	 * may be reused.
	 */
	prep->asked_network = arena_printf(rt->arena, "%" PRIu64 " %s", inode, path);

	AUTO_FD int root_fd = open(rt->root, O_PATH | O_CLOEXEC);
	store_list(&arena, root_fd, &ids, &ignored);
	LIST_EACH(id, ids) {
		struct record_init init;

		AUTO_FD int dir_fd = store_open(root_fd, *id, &ignored);
		if (dir_fd < 0 || record_load_init(&arena, dir_fd, &init, &ignored) < 0)
			continue;
		if (init.sealed_network == inode && is_alive(&init))
			return true;
		if (text_equal(init.asked_network, prep->asked_network) &&
		    take_sealed(&arena, &init, &prep->namespaces))
			return true;
	}
	return false;
}

static bool joins_sealed_network(const struct preparation *prep)
{
	return prep->plan.sealed_network && !(prep->plan.created & CLONE_NEWNET);
}

bool pod_shares_gateway(const struct preparation *prep)
{
	return joins_sealed_network(prep) && egress_allows_any(&prep->profile.egress);
}

int pod_open_sibling(const struct runtime *rt, const struct preparation *prep, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	uint64_t inode = namespace_inode(&prep->namespaces, CLONE_NEWNET);
	string_list ids = { 0 };
	struct error ignored;

	AUTO_FD int root_fd = open(rt->root, O_PATH | O_CLOEXEC);
	store_list(&arena, root_fd, &ids, &ignored);
	LIST_EACH(id, ids) {
		struct record_init init;

		AUTO_FD int dir_fd = store_open(root_fd, *id, &ignored);
		if (dir_fd >= 0 && record_load_init(&arena, dir_fd, &init, &ignored) == 0 &&
		    init.sealed_network == inode && is_alive(&init))
			return fd_take(&dir_fd);
	}
	return error_set(err, ESRCH,
			 "the other containers of its network have just ended; create it again");
}

/*
 * Returns the rules of the sealed network that the container joins, or NULL.  All containers in a
 * network have the same rules, so they are read from any live one.
 */
static const char *rules_of_network(const struct runtime *rt, const struct preparation *prep)
{
	struct record record;
	struct error ignored;

	AUTO_FD int dir_fd = pod_open_sibling(rt, prep, &ignored);
	if (dir_fd < 0 || record_load(rt->arena, dir_fd, &record, &ignored) < 0)
		return NULL;
	return egress_text(rt->arena, &record.profile.egress);
}

int pod_check_network_rules(const struct runtime *rt, const struct preparation *prep,
			    struct error *err)
{
	if (!joins_sealed_network(prep))
		return 0;

	const char *own_rules = egress_text(rt->arena, &prep->profile.egress);
	const char *network_rules = rules_of_network(rt, prep);
	if (text_equal(own_rules, network_rules))
		return 0;
	return error_set(err, EPERM,
			 "the network that it would join is \"%.300s\", and its own profile's is "
			 "\"%.300s\"; give the containers of a pod the same network rules",
			 network_rules ?: "gone", own_rules);
}
