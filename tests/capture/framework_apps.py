"""Applications on real frameworks: `python framework_apps.py NAME URL`. Each prints how many calls it made.

They run in processes of their own, as frameworks change the libraries beneath them.
"""

import asyncio
import os
import sqlite3
import sys
from contextlib import closing

import tokenbook

KEY = "canary-key-0123456789"
GPT, CLAUDE, GEMINI = "gpt-5", "claude-opus-5-5", "gemini-2.5-flash"
made = []


def answered(reply):
    assert "canary-reply" in str(reply), reply
    made.append(reply)
    with closing(sqlite3.connect(os.environ["TOKENBOOK_CAPTURE_URL"])) as database:
        assert not database.execute("SELECT 1 FROM tokenbook_calls WHERE state = 'pending'").fetchall()


async def drained(stream):
    return [item async for item in stream]


def langchain(url):
    from langchain_anthropic import ChatAnthropic
    from langchain_openai import ChatOpenAI

    models = [
        ChatOpenAI(model=GPT, api_key=KEY, base_url=f"{url}/v1"),
        ChatOpenAI(model=GPT, api_key=KEY, base_url=f"{url}/v1", use_responses_api=True),
        ChatAnthropic(model=CLAUDE, api_key=KEY, base_url=url),
    ]
    tokenbook.Recorder().instrument_all()

    async def main():
        for model in models:
            answered(model.invoke("Hello"))
            answered(list(model.stream("Hello")))
            answered(await model.ainvoke("Hello"))
            answered(await drained(model.astream("Hello")))
            for reply in model.batch(["One", "Two"]):
                answered(reply)

    asyncio.run(main())


def langchain_with_two_recorders(url):
    from langchain_openai import ChatOpenAI

    names = ("first", "second", "neither")
    models = [ChatOpenAI(model=name, api_key=KEY, base_url=f"{url}/v1") for name in names]
    assert models[0].root_client._client is models[1].root_client._client
    tokenbook.Recorder().instrument(models[0].root_client)
    tokenbook.Recorder("second.db").instrument(models[1].root_client)
    for model in models:
        answered(model.invoke("Hello"))


def pydantic_ai(url):
    tokenbook.Recorder().instrument_all()
    from pydantic_ai import Agent
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.models.google import GoogleModel
    from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
    from pydantic_ai.providers.anthropic import AnthropicProvider
    from pydantic_ai.providers.google import GoogleProvider
    from pydantic_ai.providers.openai import OpenAIProvider

    async def run(agent):
        async with agent:
            answered((await agent.run("Hello")).output)
        async with agent, agent.run_stream("Hello") as result:
            answered(await result.get_output())

    for model in (
        OpenAIChatModel(GPT, provider=OpenAIProvider(f"{url}/v1", KEY)),
        OpenAIResponsesModel(GPT, provider=OpenAIProvider(f"{url}/v1", KEY)),
        AnthropicModel(CLAUDE, provider=AnthropicProvider(api_key=KEY, base_url=url)),
        GoogleModel(GEMINI, provider=GoogleProvider(api_key=KEY, base_url=url)),
    ):
        agent = Agent(model)
        answered(agent.run_sync("Hello").output)
        asyncio.get_event_loop().run_until_complete(run(agent))


def pydantic_ai_with_one_client(url):
    from pydantic_ai import Agent
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    agent = Agent(OpenAIChatModel(GPT, provider=OpenAIProvider(f"{url}/v1", KEY)))
    tokenbook.Recorder().instrument(agent.model.client)

    async def main():
        for _ in range(3):
            async with agent:
                answered((await agent.run("Hello")).output)

    asyncio.run(main())


def litellm(url):
    import litellm

    tokenbook.Recorder().instrument_all()
    messages = [{"role": "user", "content": "Hello"}]
    chat, responses = (litellm.completion, litellm.acompletion), (litellm.responses, litellm.aresponses)
    ways = [
        (*chat, {"model": f"openai/{GPT}", "api_base": f"{url}/v1", "messages": messages}),
        (*chat, {"model": f"anthropic/{CLAUDE}", "api_base": url, "messages": messages}),
        (*chat, {"model": f"gemini/{GEMINI}", "api_base": f"{url}/v1beta", "messages": messages}),
        (*responses, {"model": f"openai/{GPT}", "api_base": f"{url}/v1", "input": "Hello"}),
    ]

    async def main():
        for _, ask, options in ways:
            answered(await ask(api_key=KEY, **options))
            answered(await drained(await ask(api_key=KEY, stream=True, **options)))

    for ask, _, options in ways:
        answered(ask(api_key=KEY, **options))
        answered(list(ask(api_key=KEY, stream=True, **options)))
    asyncio.run(main())


def openai_agents(url):
    tokenbook.Recorder().instrument_all()
    import agents
    import openai

    agents.set_tracing_disabled(True)
    client = openai.AsyncOpenAI(api_key=KEY, base_url=f"{url}/v1")

    async def run(agent):
        answered((await agents.Runner.run(agent, "Hello")).final_output)
        streamed = agents.Runner.run_streamed(agent, "Hello")
        await drained(streamed.stream_events())
        answered(streamed.final_output)

    for kind in (agents.OpenAIResponsesModel, agents.OpenAIChatCompletionsModel):
        agent = agents.Agent(name="Greeter", model=kind(GPT, client))
        answered(agents.Runner.run_sync(agent, "Hello").final_output)
        asyncio.get_event_loop().run_until_complete(run(agent))


if __name__ == "__main__":
    globals()[sys.argv[1]](sys.argv[2])
    print(len(made))
