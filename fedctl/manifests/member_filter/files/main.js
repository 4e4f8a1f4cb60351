// Decides which requests are inspected. Every other one streams through untouched.
// These scripts keep to the JavaScript that njs 0.7 has.
import admission from 'admission.js';
import api from 'api.js';
import clusters from 'clusters.js';
import identity from 'identity.js';
import values from 'values.js';

const ADMISSION = '/apis/cluster.karmada.io/v1alpha1/admission';
const DISCOVERY = /^\/apis\/cluster\.karmada\.io(\/v1alpha1)?\/?$/;
const HEALTH_AND_METRICS = /^\/(metrics|(readyz|livez|healthz)(\/[-a-z\/]*)?)$/;

function rawPath(r) {
    return r.variables.request_uri.split('?')[0];
}

function routeOfDirectCaller(r, path) {
    const isVerified = r.variables.ssl_client_verify === 'SUCCESS';
    const subject = isVerified && /^CN=([^,+\\]+)(?:,O=([^,+\\]+))?$/.exec(r.variables.ssl_client_s_dn);
    if (r.method !== 'GET' || !HEALTH_AND_METRICS.test(path)) {
        return 'unauthorized';
    }
    if (path !== '/metrics' || !subject) {
        return 'without-certificate';
    }
    r.variables.scraper = subject[1];
    r.variables.scraper_group = subject[2] || '';
    return 'scrape';
}

function route(r) {
    const isApiServer = r.variables.ssl_client_verify === 'SUCCESS' &&
        values.frontProxyIssuers.includes(r.variables.ssl_client_i_dn) &&
        /^CN=front-proxy-client(,|$)/.test(r.variables.ssl_client_s_dn);
    const path = rawPath(r);
    if (!isApiServer) {
        return routeOfDirectCaller(r, path);
    }
    r.variables.target = r.variables.request_uri;
    if (identity.memberOf(r.headersIn['X-Remote-User']) !== null) {
        return r.method === 'GET' && DISCOVERY.test(path) ? 'pass' : 'inspect';
    }
    return path === ADMISSION || clusters.mayCreate(r, path) ? 'inspect' : 'pass';
}

async function answer(r) {
    const user = r.headersIn['X-Remote-User'], path = rawPath(r);
    if (user === identity.GENERATOR) {
        return clusters.forGenerator(r, path);
    }
    if (identity.memberOf(user) !== null) {
        return clusters.forAgent(r, path, user);
    }
    if (path !== ADMISSION) {
        return clusters.forAdministrator(r, path);
    }
    if (user !== 'system:apiserver') {
        throw api.refusal('only the API server may ask for an admission review');
    }
    return admission.review(r);
}

async function inspect(r) {
    let reply;
    try {
        reply = await answer(r);
    } catch (error) {
        const status = api.statusOf(r, error);
        reply = {code: status.code, body: status};
    }
    if (reply === api.PASS) {
        r.internalRedirect('/_/pass');
        return;
    }
    r.headersOut['Content-Type'] = 'application/json';
    r.return(reply.code, reply.text || JSON.stringify(reply.body));
}

function apiServer() {
    return values.apiServer;
}

export default {route, inspect, apiServer};
