// A real OIDC provider on loopback. It takes any name, and reads each person's groups from groups.json when asked.
// Usage: node oidc_provider.mjs PORT CALLBACK user-info|id-token
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { createRequire } from "node:module";

const { default: Provider } = await import(createRequire(import.meta.url).resolve("oidc-provider"));
const [port, callback, groupsIn] = process.argv.slice(2);

const provider = new Provider(`http://127.0.0.1:${port}`, {
  clients: [
    {
      client_id: "linesman",
      client_secret: "a secret: with+odd/letters",
      redirect_uris: [callback],
      grant_types: ["authorization_code", "refresh_token"],
    },
  ],
  claims: { profile: ["preferred_username", "groups"] },
  conformIdTokenClaims: groupsIn === "user-info",
  features: { devInteractions: { enabled: false }, userinfo: { enabled: groupsIn === "user-info" } },
  issueRefreshToken: () => true,
  rotateRefreshToken: true,
  pkce: { required: () => true },
  findAccount: (_, sub) => ({
    accountId: sub,
    claims: () => ({ sub, preferred_username: sub, groups: JSON.parse(readFileSync("groups.json", "utf8"))[sub] }),
  }),
});

const protocol = provider.callback();
createServer(async (request, response) => {
  const url = new URL(request.url, provider.issuer);
  if (url.pathname === "/favicon.ico") return response.end();
  if (!url.pathname.startsWith("/interaction/")) return protocol(request, response);
  const accountId = url.searchParams.get("person");
  if (!accountId) return response.setHeader("content-type", "text/html").end("<form>Who? <input name=person></form>");
  const grant = new provider.Grant({ accountId, clientId: "linesman" });
  grant.addOIDCScope("openid profile");
  await provider.interactionFinished(request, response, {
    login: { accountId },
    consent: { grantId: await grant.save() },
  });
}).listen(port, "127.0.0.1");
