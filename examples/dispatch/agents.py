"""Agents share the tickets that need an answer. One agent crashes, and one ticket is closed in mid-work."""

import asyncio
import secrets
from datetime import datetime

from entaildb import Client, Graph, Relation, rule, variables

LEASE_SECS = 1.5


class Ticket(Relation, key="id"):
    id: int
    work_secs: float
    is_open: bool = True


class Lease(Relation, key="ticket", expires="until"):
    ticket: int
    agent: str
    until: datetime | None = None


class Answer(Relation, key="ticket"):
    ticket: int
    agent: str


class Needed(Relation):
    ticket: int
    work_secs: float


ticket, secs = variables("ticket secs")
NEEDED = rule(
    Needed.match(ticket=ticket, work_secs=secs),
    Ticket.match(id=ticket, work_secs=secs, is_open=True),
    ~Answer.match(ticket=ticket),
)
UNCLAIMED = Needed.match(ticket=ticket).where(~Lease.match(ticket=ticket)).order_by(ticket)


async def claim(graph: Graph, agent: str, item: Needed) -> bool:
    """Of all who try, one wins."""
    lease = Lease(ticket=item.ticket, agent=agent)
    won = (await graph.claim(lease, when=Needed.match(ticket=item.ticket), lease=LEASE_SECS)).won
    if won:
        print(f"{agent} claims ticket {item.ticket}")
    return won


async def work(graph: Graph, agent: str, item: Needed) -> None:
    """Works for as long as the ticket is needed and the lease is this agent's."""
    lease = Lease.match(ticket=item.ticket, agent=agent)
    needed = Needed.match(ticket=item.ticket)
    job = asyncio.create_task(asyncio.sleep(item.work_secs))  # A call of a model would stand here.

    async def cancel_when_moot() -> None:
        async with graph.subscribe(needed.where(lease)) as mine:
            async for _ in mine:
                if not mine.rows:
                    job.cancel()

    async with asyncio.TaskGroup() as tasks:
        watcher = tasks.create_task(cancel_when_moot())
        while not job.done():
            await graph.renew(lease, LEASE_SECS)
            await asyncio.wait([job], timeout=LEASE_SECS / 3)
        watcher.cancel()

    # The answer counts only if both still hold at its commit.
    answer = Answer(ticket=item.ticket, agent=agent)
    if not job.cancelled() and (await graph.update(insert=answer, delete=lease, where=needed)).inserted:
        print(f"{agent} answers ticket {item.ticket}")
    else:
        print(f"{agent} stops work on ticket {item.ticket}")
        await graph.delete(lease)


async def run_agent(name: str, agent: str, is_dismissed: asyncio.Event) -> None:
    """It never polls: a new ticket and a lease that runs out both change the view."""
    async with Client() as client, client.graph(name).subscribe(UNCLAIMED) as unclaimed:

        async def leave() -> None:
            await is_dismissed.wait()
            await unclaimed.close()

        leaving = asyncio.create_task(leave())
        async for _ in unclaimed:
            for item in unclaimed.rows:
                if await claim(client.graph(name), agent, item):
                    await work(client.graph(name), agent, item)
        await leaving


async def play(graph: Graph) -> None:
    await graph.define(Ticket, Lease, Answer, NEEDED)
    await graph.insert(Ticket, [(1, 0.1, True), (2, 3600, True), (3, 0.1, True), (4, 0.1, True)])

    async with Client() as doomed:
        await claim(doomed.graph(graph.name), "ada", Needed(ticket=1, work_secs=0.1))
    print("ada crashes")

    is_dismissed = asyncio.Event()
    async with asyncio.TaskGroup() as tasks:
        for agent in ("bo", "cy", "di"):
            tasks.create_task(run_agent(graph.name, agent, is_dismissed))
        async with graph.subscribe_group({"needed": Needed, "begun": Lease.match(ticket=2)}) as desk:
            while not desk.rows["begun"]:
                await desk.next()
            await graph.insert(Ticket(id=2, work_secs=3600, is_open=False))
            print("the customer closes ticket 2")
            while desk.rows["needed"]:
                await desk.next()
        is_dismissed.set()
    print("answered:", *sorted(answer.ticket for answer in await graph.query(Answer)))


async def main() -> None:
    name = f"dispatch_{secrets.token_hex(4)}"
    async with Client() as client:  # It reads ENTAIL_URL and ENTAIL_API_KEY.
        await play(client.graph(name))
        await client.drop_graph(name)


if __name__ == "__main__":
    asyncio.run(main())
