"""Background processes in a workspace."""

from signal import SIGKILL

from ..protocol import Data
from .channel import Capture, Channel, Content, OnOutput, as_chunks
from .models import CommandResult, Output


class AsyncProcess:
    """A command that runs in the background.  The last 1 MiB of each of its streams is kept."""

    def __init__(self, channel: Channel, process_id: int) -> None:
        self.id = process_id
        self._channel = channel
        self._offsets = (0, 0)

    async def read(self, offsets: tuple[int, int] | None = None) -> Output:
        """Returns at once the output since the last read, or since an earlier part's `offsets`."""
        start = offsets or self._offsets
        capture, skipped = Capture(None), 0
        async with self._channel.call(
            "attach", process=self.id, stdout_from=start[0], stderr_from=start[1]
        ) as call:
            async for item in call:
                if isinstance(item, Data):
                    await capture.add(item)
                elif item.get("event") == "skipped":
                    skipped += item["bytes"]
            reply = await call.result()
        self._offsets = reply["stdout_bytes"], reply["stderr_bytes"]
        result = None if reply.get("running") else CommandResult(**reply)
        return Output(
            **capture.texts(), skipped_bytes=skipped, offsets=self._offsets, result=result
        )

    async def wait(self, on_output: OnOutput | None = None) -> CommandResult:
        """Waits for the process to exit.  The output is that since the last read."""
        stdout_from, stderr_from = self._offsets
        async with self._channel.call(
            "attach", process=self.id, stdout_from=stdout_from, stderr_from=stderr_from, follow=True
        ) as call:
            return CommandResult(**await Capture(on_output).read(call))

    async def write(self, content: Content = b"", *, close: bool = False) -> None:
        """Writes to the process's stdin or terminal.  With `close`, end of file follows."""
        async with self._channel.call("input", process=self.id, close=close) as call:
            await call.send_all(as_chunks(content))
            await call.result()

    async def resize(self, rows: int, columns: int) -> None:
        """Changes the size of the process's terminal."""
        size = {"rows": rows, "columns": columns}
        await self._channel.ask("resize", process=self.id, terminal=size)

    async def kill(self, signal: int = SIGKILL, *, descendants: bool = True) -> None:
        """Sends a signal to the process, and by default to all that it has started."""
        await self._channel.ask("signal", process=self.id, signal=signal, all=descendants)
