// server-everything has no setting for its address. This keeps it on loopback, and reports the port.
const { Server } = require("node:net");
const listen = Server.prototype.listen;
Server.prototype.listen = function (_port, ready) {
  this.once("listening", () => console.log(this.address().port));
  return listen.call(this, 0, "127.0.0.1", ready);
};
