// Post the sign-in outcome to the macro's frame, restricted to this origin. The frame then closes this window.
if (opener) opener.postMessage(JSON.parse(document.body.dataset.outcome), location.origin);
else document.querySelector("#cut-off").hidden = false;
