# An image in the shape of SWE-bench's: a repository in /testbed, with a fault that fix.patch mends.
FROM python:test
ENV PIP_BREAK_SYSTEM_PACKAGES=1
COPY testbed /testbed
WORKDIR /testbed
RUN git init --quiet && git add . && \
	git -c user.name=test -c user.email=test@example.test commit --quiet --message Add
