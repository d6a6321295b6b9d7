/* Using files with the ids of their owner. */
#include "kernel/creds.h"

#include <sys/capability.h>
#include <sys/fsuid.h>
#include <sys/wait.h>
#include <unistd.h>

#include "kernel/namespace.h"
#include "unit.h"

enum { OWNER = 1234, USER = 5678 };
enum outcome { BECAME_OWNER, KEPT_IDS, FAILED, BROKEN };

static int stay_root(void)
{
	return 0;
}

static int drop_capabilities(void)
{
	cap_t none = cap_init();
	int result = cap_set_proc(none);

	cap_free(none);
	return result;
}

static int become_user(void)
{
	return setresuid(USER, USER, USER);
}

/* Calls creds_act_as_owner() in a child process, which first calls `prepare`. */
static enum outcome act_in_child(int (*prepare)(void))
{
	int status;
	pid_t pid = fork();

	if (pid == 0) {
		if (prepare() < 0)
			_exit(BROKEN);
		if (creds_act_as_owner(&(struct stat){ .st_uid = OWNER, .st_gid = OWNER }, err) < 0)
			_exit(strstr(err->text, "needs CAP_SETUID") ? FAILED : BROKEN);
		_exit(setfsuid((uid_t)-1) == OWNER ? BECAME_OWNER : KEPT_IDS);
	}
	CHECK(waitpid(pid, &status, 0) == pid && WIFEXITED(status), "the child did not exit");
	return WEXITSTATUS(status);
}

TEST(root_never_uses_an_owners_files_as_root)
{
	if (geteuid() != 0 || namespace_in_user())
		unit_skip("needs the host's root");
	assert_int_equal(act_in_child(stay_root), BECAME_OWNER);
	assert_int_equal(act_in_child(drop_capabilities), FAILED);
	assert_int_equal(act_in_child(become_user), KEPT_IDS);
}
