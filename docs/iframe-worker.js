// A page that is opened as a file may start no worker, so there the search runs in a hidden frame.
// The theme's offline plugin knows this file by its name, and would otherwise fetch one from another host.
if (location.protocol === "file:") {
  window.Worker = class extends EventTarget {
    constructor(url) {
      super();
      const frame = document.body.appendChild(Object.assign(document.createElement("iframe"), {hidden: true}));
      const scope = frame.contentWindow, script = scope.document.createElement("script");
      const loaded = new Promise((done) => Object.assign(script, {src: url, onload: done}));
      const send = (target, data) => target.dispatchEvent(new MessageEvent("message", {data}));
      scope.postMessage = (data) => send(this, data);
      this.postMessage = (data) => loaded.then(() => send(scope, data));
      scope.document.head.append(script);
    }
  };
}
