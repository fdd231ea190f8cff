// Every page works without this. It follows the pool, and spares the hands some work.
"use strict";

const POLL_MS = 1000;
const main = document.querySelector("main");
const status = document.getElementById("status");

async function fetchDocument(address) {
    const response = await fetch(address, { signal: AbortSignal.timeout(15000) });
    return [response.status, new DOMParser().parseFromString(await response.text(), "text/html")];
}

// Of the map's tiles, Tab stops at one, and the arrow keys reach the others.
function prepareMap() {
    main.querySelectorAll(".tile").forEach((tile, place) => (tile.tabIndex = place === 0 ? 0 : -1));
}

function moveInMap(event) {
    const tiles = [...main.querySelectorAll(".tile")];
    const columns = tiles.filter((tile) => tile.offsetTop === tiles[0].offsetTop).length;
    const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns }[event.key];
    const next = tiles[tiles.indexOf(event.target) + step];
    if (next && !event.altKey) {
        event.preventDefault();
        event.target.tabIndex = -1;
        next.tabIndex = 0;
        next.focus();
    }
}

// The reader's place stays: the focus, typed text, and how far each table is scrolled.
function show(fresh) {
    const focused = main.contains(document.activeElement) ? document.activeElement.getAttribute("href") : null;
    const scrolled = [...main.querySelectorAll(".scroll")].map((table) => table.scrollLeft);
    const typed = main.querySelector("#ask")?.value ?? "";
    main.replaceChildren(...fresh.childNodes);
    main.querySelectorAll(".scroll").forEach((table, place) => (table.scrollLeft = scrolled[place] ?? 0));
    main.querySelector("#ask")?.setAttribute("value", typed);
    prepareMap();
    [...main.querySelectorAll("a")].find((link) => link.getAttribute("href") === focused)?.focus({ preventScroll: true });
}

let shown = main.innerHTML;

async function refreshPage() {
    const selection = getSelection();
    if (main.querySelector("input:focus") || (!selection.isCollapsed && main.contains(selection.anchorNode))) return;
    const [code, page] = await fetchDocument(location.href);
    const fresh = page.querySelector("main");
    if (code !== 200 && code !== 404) return;
    Object.assign(main.dataset, fresh.dataset);
    if (fresh.innerHTML !== shown) {
        shown = fresh.innerHTML;
        show(fresh);
    }
}

// An alert is read aloud each time that it is set.
function showProblem(...parts) {
    const problem = document.getElementById("problem");
    if (problem.textContent !== parts.map((part) => part.textContent ?? part).join("")) problem.replaceChildren(...parts);
}

async function refreshStatus() {
    const address = new URL(status.dataset.address, location.href);
    address.searchParams.set("dated", main.dataset.dated);
    const [, part] = await fetchDocument(address);
    const age = part.getElementById("age");
    showProblem(...part.getElementById("problem").childNodes);
    document.getElementById("age").replaceWith(age);
    return age.dataset.latest;
}

async function follow(pause) {
    try {
        const latest = document.hidden ? main.dataset.reading : await refreshStatus();
        if (latest !== main.dataset.reading && pause?.ariaPressed === "false") await refreshPage();
    } catch {
        const age = document.getElementById("age");
        age.className = "lost";
        age.textContent = `As of ${new Date(1000 * main.dataset.dated).toLocaleString()}`;
        showProblem("Lost contact with haggle web. If it was started again, open the address that it printed.");
    }
    setTimeout(follow, POLL_MS, pause);
}

function addPauseButton() {
    const button = Object.assign(document.createElement("button"), { id: "pause", textContent: "Pause" });
    button.ariaPressed = "false";
    button.onclick = () => {
        button.ariaPressed = String(button.ariaPressed === "false");
        button.textContent = button.ariaPressed === "true" ? "Paused" : "Pause";
    };
    document.getElementById("age").after(button);
    return button;
}

function prepareWhatIf(form) {
    // The address then says only what was changed, and means the same after the configuration changes.
    form.addEventListener("formdata", ({ formData }) => {
        for (const field of form.querySelectorAll("[data-present]"))
            if (field.value === field.dataset.present) formData.delete(field.name);
    });
    form.addEventListener("keydown", (event) => {
        if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
    });
    const faulty = form.querySelector("[aria-invalid]");
    addEventListener("pageshow", () => {
        faulty?.focus();
        const [before, marked] = faulty?.parentElement.querySelector(".marked")?.children ?? [];
        if (marked) faulty.setSelectionRange(before.textContent.length, (before.textContent + marked.textContent).length);
    });
    const copy = document.getElementById("copy");
    if (copy && navigator.clipboard) {
        copy.hidden = false;
        copy.onclick = async () => {
            await navigator.clipboard.writeText(document.getElementById("lines").textContent);
            copy.textContent = "Copied";
        };
    }
}

document.addEventListener("keydown", (event) => {
    if (event.target.matches(".tile")) moveInMap(event);
    if (event.key === "/" && status && !event.target.matches("input, textarea, select")) {
        event.preventDefault();
        document.querySelector(".search input[type=search]").focus();
    }
});
prepareMap();
document.querySelectorAll("form.what-if").forEach(prepareWhatIf);
if (status) setTimeout(follow, POLL_MS, main.dataset.follows === "yes" ? addPauseButton() : null);
