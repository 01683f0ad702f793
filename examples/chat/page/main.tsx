import { createRoot } from "react-dom/client";
import { USERS } from "../api.js";
import { Chat, loadState } from "./chat.js";

const user = USERS.find((name) => name === new URLSearchParams(location.search).get("user")) ?? USERS[0];
const root = createRoot(document.getElementById("root") as HTMLElement);

loadState(user).then(
  (state) => root.render(<Chat user={user} initial={state} />),
  () => root.render(<p className="notice">The conversation could not be loaded. Reload the page to try again.</p>),
);
