EXTRA_libsbx_a_SOURCES = src/pool/precompile.py src/pool/start.js src/pool/start.py src/pool/start.sh
CLEANFILES += precompiled-start.py

libsbx_a_SOURCES += \
	src/pool/answer.c src/pool/answer.h src/pool/client.c src/pool/client.h src/pool/files.c \
	src/pool/files.h src/pool/language.c src/pool/language.h src/pool/nursery.c \
	src/pool/nursery.h src/pool/pool.c src/pool/pool.h src/pool/request.c src/pool/request.h \
	src/pool/service.c src/pool/service.h src/pool/worker.c src/pool/worker.h

precompiled-start.py: src/pool/precompile.py src/pool/start.py
	$(AM_V_GEN)$(if $(PYTHON),$(PYTHON) -IS $^,cat $(lastword $^)) >$@.new && mv $@.new $@

# The assembler includes them, unseen by the compiler's list of dependencies.
src/pool/language.$(OBJEXT): precompiled-start.py src/pool/start.js src/pool/start.sh
