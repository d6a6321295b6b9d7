lib_libpool_a_SOURCES = \
	src/pool/answer.c \
	src/pool/client.c \
	src/pool/files.c \
	src/pool/language.c \
	src/pool/pool.c \
	src/pool/request.c \
	src/pool/service.c \
	src/pool/spawner.c \
	src/pool/worker.c

CLEANFILES += precompiled-start.py
precompiled-start.py: src/pool/precompile.py src/pool/start.py
	$(AM_V_GEN)$(if $(PYTHON),$(PYTHON) -IS $^,cat $(lastword $^)) >$@.new && mv $@.new $@

# The assembler includes them, unseen by the compiler's list of dependencies.
src/pool/language.$(OBJEXT): precompiled-start.py src/pool/start.js src/pool/start.sh
