lib_libpool_a_SOURCES = \
	src/pool/answer.c \
	src/pool/client.c \
	src/pool/commands.c \
	src/pool/compile.c \
	src/pool/expected.c \
	src/pool/files.c \
	src/pool/job_sandbox.c \
	src/pool/language.c \
	src/pool/pool.c \
	src/pool/prepared.c \
	src/pool/request.c \
	src/pool/runs.c \
	src/pool/service.c \
	src/pool/spawner.c \
	src/pool/template.c \
	src/pool/template_owner.c \
	src/pool/worker.c

# The assembler includes them, unseen by the compiler's list of dependencies.
src/pool/language.$(OBJEXT): $(addprefix src/pool/,start.py start.js start.sh template.py)
