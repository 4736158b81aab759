// Each SDK finds the proxy and its key in the environment. Prints the text, or the error, of each call.
import Anthropic from "@anthropic-ai/sdk";
import { GoogleGenAI } from "@google/genai";
import OpenAI from "openai";

const openai = new OpenAI({ defaultHeaders: { "X-Tokenbook-Labels": "language=node" } });
const anthropic = new Anthropic();
const google = new GoogleGenAI({});
const messages = [{ role: "user", content: "canary-prompt" }];
const chat = { model: "gpt-5", messages };
const message = { model: "claude-opus-5-5", max_tokens: 300, messages };
const content = { model: "gemini-2.5-flash", contents: "canary-prompt" };
const count = async (stream) => (await Array.fromAsync(await stream)).length;

for (const call of [
  async () => (await openai.chat.completions.create(chat)).choices[0].message.content,
  () => count(openai.chat.completions.create({ ...chat, stream: true })),
  () => count(openai.responses.create({ model: "gpt-5", input: "canary-prompt", stream: true })),
  async () => (await anthropic.messages.create(message)).content[0].text,
  () => count(anthropic.messages.create({ ...message, stream: true })),
  async () => (await google.models.generateContent(content)).text,
  () => count(google.models.generateContentStream(content)),
]) {
  console.log(JSON.stringify(await call().catch(({ status, message }) => ({ status, message }))));
}
